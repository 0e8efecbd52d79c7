by_layers:
  '4':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.664, 0.821, 1.076, 1.335, 1.654, 2.185, 2.676, 3.198, 4.07, 4.917]
    thresholds: [0.0556174, 0.0516292, 0.044005, 0.0340766, 0.0257024, 0.0146212,
      0.0080283, 0.0045048, 0.00152532, 0.000192936]
  '6':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.816, 1.026, 1.14, 1.285, 1.554, 2.035, 2.531, 3.212, 4.04, 4.913]
    thresholds: [0.355083, 0.28686, 0.21395, 0.12555, 0.0452385, 0.0230026, 0.010688,
      0.00497298, 0.00185271, 0.000458124]
  '12':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [0.869, 0.979, 1.08, 1.282, 1.585, 1.996, 2.505, 3.217, 4.035, 4.926]
    thresholds: [0.373963, 0.304286, 0.209914, 0.0964228, 0.0334663, 0.0153387, 0.00735345,
      0.00413433, 0.00184591, 0.000462172]
