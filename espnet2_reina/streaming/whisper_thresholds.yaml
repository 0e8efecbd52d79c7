by_layers:
  '4':
  - policy: reina
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [0.945, 1.063, 1.155, 1.296, 1.452, 1.757, 2.108, 2.549, 2.982, 3.309]
    thresholds: [2.19274, 2.09366, 1.88289, 1.47472, 0.799771, 0.164147, -0.497355,
      -1.3971, -2.78539, -7.16991]
    average_laggings: [0.54, 0.606, 0.606, 0.795, 0.842, 1.197, 1.672, 2.205, 2.681,
      3.011]
    options: {}
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.301, 1.308, 1.331, 1.406, 1.576, 1.906, 2.415, 2.831, 3.247, 3.357]
    thresholds: [0.132863, 0.127776, 0.11528, 0.0919584, 0.0536761, 0.0231553, 0.0080973,
      0.00312642, 0.00123771, 0.000159519]
    average_laggings: [0.621, 0.628, 0.635, 0.662, 0.907, 1.346, 2.028, 2.534, 2.952,
      3.064]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.535, 1.721, 1.795, 1.995, 2.315, 2.691, 3.153, 3.373]
    thresholds: [-26.0, -47.0, -51.0, -62.0, -83.0, -116.0, -175.0, -299.0]
    average_laggings: [0.842, 1.091, 1.139, 1.47, 1.935, 2.368, 2.893, 3.085]
    options: {smoothing_frames: 51, drop_last_frame: false}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.627, 2.071, 2.503, 2.91, 3.133, 3.31, 3.377]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.15, 1.629, 2.178, 2.588, 2.824, 3.022, 3.089]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.139, 1.25, 1.434, 1.645, 1.901, 2.2, 2.533, 2.89, 3.203, 3.373]
    thresholds: [0.6429, 0.1071, -0.7857, -1.5714, -2.4643, -3.3929, -4.5, -6.1429,
      -8.1429, -14.1091]
    average_laggings: [0.451, 0.612, 0.878, 1.103, 1.458, 1.779, 2.18, 2.606, 2.899,
      3.085]
    options: {unit_seconds: 0.56}
  '6':
  - policy: reina
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [0.843, 0.875, 0.982, 1.147, 1.418, 1.699, 2.034, 2.592, 3.004, 3.352]
    thresholds: [2.51031, 2.15326, 1.76456, 1.15522, 0.50991, -0.257595, -0.985929,
      -2.27711, -4.29672, -10.0317]
    average_laggings: [0.442, 0.562, 0.65, 0.796, 1.098, 1.467, 1.816, 2.376, 2.836,
      3.18]
    options: {}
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
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.075, 1.095, 1.128, 1.276, 1.559, 1.918, 2.363, 2.658, 3.018, 3.379]
    thresholds: [0.381142, 0.306049, 0.213211, 0.0882777, 0.033505, 0.0145886, 0.00722156,
      0.00412556, 0.00194583, 0.000420627]
    average_laggings: [0.896, 0.916, 0.959, 1.124, 1.386, 1.819, 2.253, 2.576, 2.941,
      3.299]
    options: {}
  - policy: alignatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.215, 1.227, 1.485, 1.683, 2.007, 2.35, 2.71, 3.127, 3.391]
    thresholds: [-24.0, -25.0, -40.0, -50.0, -70.0, -95.0, -126.518, -183.0, -301.342]
    average_laggings: [1.028, 1.046, 1.305, 1.546, 1.886, 2.228, 2.626, 3.043, 3.32]
    options: {smoothing_frames: 15, drop_last_frame: false}
  - policy: local-agreement
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.389, 1.895, 2.366, 2.815, 3.097, 3.28, 3.401]
    thresholds: [-0.5, -0.75, -1.0, -1.5, -2.0, -3.0, -4.0]
    average_laggings: [1.229, 1.8, 2.283, 2.742, 3.022, 3.209, 3.336]
    options: {}
  - policy: wait-k
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
    latencies: [1.057, 1.139, 1.27, 1.598, 1.889, 2.204, 2.537, 2.904, 3.273, 3.391]
    thresholds: [-0.8182, -1.4091, -2.2727, -3.2727, -4.2273, -5.3636, -6.8182, -8.5,
      -11.3636, -18.3415]
    average_laggings: [0.599, 0.814, 1.119, 1.396, 1.768, 2.115, 2.452, 2.833, 3.199,
      3.32]
    options: {unit_seconds: 0.44}
