by_layers: {}
