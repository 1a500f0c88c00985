version: 1
method: valdnet
sha256: 20c7ef0906a89b067ee6edc0bca495d32509d4d3d128d10cbed6ebb564c3f411
classes: {normal: false, fight: true}
interval: 2
slope: 1.588
offset: 0.3205
