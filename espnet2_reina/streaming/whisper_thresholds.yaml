by_layers:
  '4':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.664, 0.821, 1.076, 1.335, 1.654, 2.185, 2.676, 3.198, 4.07, 4.917]
    thresholds: [0.0556174, 0.0516292, 0.044005, 0.0340766, 0.0257024, 0.0146212,
      0.0080283, 0.0045048, 0.00152532, 0.000192936]
    average_laggings: [-1.833, -1.571, -1.295, -0.243, 0.658, 1.121, 2.285, 2.914,
      3.935, 4.898]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.734, 0.833, 1.01, 1.041, 1.76, 2.066, 2.643, 3.377, 4.136, 4.943]
    thresholds: [-24.0, -32.0, -44.0, -48.0, -49.0, -61.0, -82.0, -120.0, -180.0,
      -291.0]
    average_laggings: [-2.181, -2.181, -1.894, -1.894, 0.077, 0.077, 1.428, 3.133,
      3.995, 4.934]
    options: {smoothing_frames: 31, drop_last_frame: true}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.096, 1.965, 2.761, 3.615, 4.301, 4.761, 4.938]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [-0.936, 1.169, 2.094, 3.478, 4.209, 4.72, 4.927]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.133, 1.324, 1.442, 1.631, 1.867, 2.293, 2.775, 3.359, 4.195, 4.981]
    thresholds: [0.75, 0.1071, -0.7143, -1.5714, -2.3571, -3.3571, -4.4643, -6.0357,
      -8.1429, -14.2857]
    average_laggings: [-0.431, -0.131, 0.307, 0.842, 1.388, 1.875, 2.509, 3.167, 4.079,
      4.969]
    options: {unit_seconds: 0.56}
  '6':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.816, 1.026, 1.14, 1.285, 1.554, 2.035, 2.531, 3.212, 4.04, 4.913]
    thresholds: [0.355083, 0.28686, 0.21395, 0.12555, 0.0452385, 0.0230026, 0.010688,
      0.00497298, 0.00185271, 0.000458124]
    average_laggings: [0.142, 0.327, 0.327, 0.327, 1.145, 1.743, 2.337, 3.05, 3.941,
      4.908]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.144, 1.252, 1.414, 1.689, 2.114, 2.626, 3.306, 4.088, 4.95]
    thresholds: [-23.0, -24.0, -34.0, -48.0, -64.0, -86.0, -117.0, -175.0, -302.357]
    average_laggings: [0.249, 0.766, 1.056, 1.354, 1.469, 2.058, 2.876, 4.013, 4.945]
    options: {smoothing_frames: 7, drop_last_frame: true}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.435, 2.146, 2.801, 3.475, 4.161, 4.692, 4.922]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.103, 1.854, 2.623, 3.366, 4.106, 4.678, 4.916]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.737, 0.959, 1.144, 1.342, 1.713, 2.091, 2.604, 3.298, 4.072, 4.887]
    thresholds: [-1.3889, -2.3333, -3.1111, -4.1667, -5.5, -6.7222, -8.3333, -10.6667,
      -13.8889, -20.8333]
    average_laggings: [0.016, 0.495, 0.602, 0.927, 1.361, 1.831, 2.416, 3.153, 3.989,
      4.878]
    options: {unit_seconds: 0.36}
  '12':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.869, 0.979, 1.08, 1.282, 1.585, 1.996, 2.505, 3.217, 4.035, 4.926]
    thresholds: [0.373963, 0.304286, 0.209914, 0.0964228, 0.0334663, 0.0153387, 0.00735345,
      0.00413433, 0.00184591, 0.000462172]
    average_laggings: []
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.024, 1.358, 1.538, 1.668, 2.201, 2.757, 3.39, 4.322, 5.145]
    thresholds: [-25.0, -38.0, -48.0, -52.0, -74.0, -97.0, -131.0, -189.508, -322.889]
    average_laggings: [0.755, 1.159, 1.367, 1.55, 2.086, 2.677, 3.359, 4.304, 5.139]
    options: {smoothing_frames: 15, drop_last_frame: false}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.236, 1.955, 2.617, 3.468, 4.219, 4.823, 5.175]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.032, 1.81, 2.574, 3.431, 4.198, 4.819, 5.174]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.97, 0.998, 1.109, 1.468, 1.85, 2.256, 2.721, 3.466, 4.311, 5.155]
    thresholds: [-1.1364, -1.6818, -2.3636, -3.2727, -4.4091, -5.5455, -6.8182, -8.5,
      -11.2273, -17.1818]
    average_laggings: [0.647, 0.767, 0.918, 1.192, 1.712, 2.169, 2.664, 3.433, 4.287,
      5.149]
    options: {unit_seconds: 0.44}
