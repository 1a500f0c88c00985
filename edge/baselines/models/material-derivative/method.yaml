version: 1
method: material-derivative
sha256: 1b18d84c7396b34d3e95af55baef87c893e3d2e99065ffc53e86ae35d6b1c27f
classes: {normal: false, fight: true}
interval: 1
slope: 0.6457
offset: -0.027
