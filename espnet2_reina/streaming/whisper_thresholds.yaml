by_layers:
  '4':
  - policy: edatt
    directions: [de-en, es-en, fr-en]
    settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
    latencies: [1.162, 1.305, 1.452, 1.743, 2.064, 2.468, 3.017, 3.786, 4.852]
    thresholds: [0.0428581, 0.0379408, 0.033044, 0.0257024, 0.0178582, 0.00916535,
      0.00524573, 0.00185104, 0.000192936]
