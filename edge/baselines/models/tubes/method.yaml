version: 1
method: tubes
sha256: fb93521ae2d505dcb2390e18eeacd2226460aff55443a1ae636790f5942c50c1
classes: {normal: false, fight: true}
interval: 1
slope: 1.0368
offset: 0.1878
