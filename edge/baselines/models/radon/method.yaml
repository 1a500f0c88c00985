version: 1
method: radon
sha256: 127e3293543ecd5295ac634a7dfabae926bc7727922ea654fd1b237381a620c8
classes: {normal: false, fight: true}
interval: 1
slope: 0.7666
offset: -0.0267
