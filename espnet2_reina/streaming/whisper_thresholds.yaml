by_layers:
  '4':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [0.664, 0.821, 1.076, 1.335, 1.654, 2.185, 2.676, 3.198, 4.07, 4.917]
    thresholds: [0.0556174, 0.0516292, 0.044005, 0.0340766, 0.0257024, 0.0146212,
      0.0080283, 0.0045048, 0.00152532, 0.000192936]
    average_laggings: [-1.833, -1.571, -1.295, -0.243, 0.658, 1.121, 2.285, 2.914,
      3.935, 4.898]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [0.734, 0.833, 1.01, 1.041, 1.76, 2.066, 2.643, 3.377, 4.136, 4.943]
    thresholds: [-24.0, -32.0, -44.0, -48.0, -49.0, -61.0, -82.0, -120.0, -180.0,
      -291.0]
    average_laggings: [-2.181, -2.181, -1.894, -1.894, 0.077, 0.077, 1.428, 3.133,
      3.995, 4.934]
    options: {smoothing_frames: 31, drop_last_frame: true}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [1.096, 1.965, 2.761, 3.615, 4.301, 4.761, 4.938]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [-0.936, 1.169, 2.094, 3.478, 4.209, 4.72, 4.927]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [1.133, 1.324, 1.442, 1.631, 1.867, 2.293, 2.775, 3.359, 4.195, 4.981]
    thresholds: [0.75, 0.1071, -0.7143, -1.5714, -2.3571, -3.3571, -4.4643, -6.0357,
      -8.1429, -14.2857]
    average_laggings: [-0.431, -0.131, 0.307, 0.842, 1.388, 1.875, 2.509, 3.167, 4.079,
      4.969]
    options: {unit_seconds: 0.56}
  '6':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.074, 1.081, 1.156, 1.265, 1.499, 2.009, 2.36, 2.689, 3.067, 3.378]
    thresholds: [0.330557, 0.290124, 0.220595, 0.113206, 0.0560575, 0.0202031, 0.00963068,
      0.00522513, 0.00207587, 0.000514014]
    average_laggings: [0.55, 0.602, 0.723, 0.868, 1.114, 1.743, 2.119, 2.462, 2.866,
      3.179]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.312, 1.339, 1.502, 1.78, 2.038, 2.354, 2.736, 3.191, 3.398]
    thresholds: [-24.0, -26.0, -35.0, -49.0, -64.0, -88.0, -124.0, -182.0, -312.0]
    average_laggings: [0.827, 0.858, 1.089, 1.481, 1.776, 2.094, 2.504, 2.98, 3.2]
    options: {smoothing_frames: 31, drop_last_frame: false}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.616, 1.935, 2.386, 2.92, 3.074, 3.336, 3.4]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.289, 1.641, 2.143, 2.721, 2.866, 3.135, 3.202]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.049, 1.153, 1.306, 1.54, 1.864, 2.153, 2.522, 2.921, 3.26, 3.398]
    thresholds: [-1.3333, -2.3333, -3.1111, -4.1667, -5.5, -6.7222, -8.5, -10.7222,
      -13.8889, -20.8333]
    average_laggings: [0.427, 0.669, 0.837, 1.217, 1.6, 1.921, 2.296, 2.71, 3.057,
      3.2]
    options: {unit_seconds: 0.36}
  '12':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [0.869, 0.979, 1.08, 1.282, 1.585, 1.996, 2.505, 3.217, 4.035, 4.926]
    thresholds: [0.373963, 0.304286, 0.209914, 0.0964228, 0.0334663, 0.0153387, 0.00735345,
      0.00413433, 0.00184591, 0.000462172]
    average_laggings: []
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [1.024, 1.358, 1.538, 1.668, 2.201, 2.757, 3.39, 4.322, 5.145]
    thresholds: [-25.0, -38.0, -48.0, -52.0, -74.0, -97.0, -131.0, -189.508, -322.889]
    average_laggings: [0.755, 1.159, 1.367, 1.55, 2.086, 2.677, 3.359, 4.304, 5.139]
    options: {smoothing_frames: 15, drop_last_frame: false}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [1.236, 1.955, 2.617, 3.468, 4.219, 4.823, 5.175]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.032, 1.81, 2.574, 3.431, 4.198, 4.819, 5.174]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: false}
    latencies: [0.97, 0.998, 1.109, 1.468, 1.85, 2.256, 2.721, 3.466, 4.311, 5.155]
    thresholds: [-1.1364, -1.6818, -2.3636, -3.2727, -4.4091, -5.5455, -6.8182, -8.5,
      -11.2273, -17.1818]
    average_laggings: [0.647, 0.767, 0.918, 1.192, 1.712, 2.169, 2.664, 3.433, 4.287,
      5.149]
    options: {unit_seconds: 0.44}
