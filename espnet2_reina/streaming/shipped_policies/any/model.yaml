format_version: 4
base_model: openai/whisper-small
base_digest: 9e8f1cbe38ea
profile: live
components:
  encoder: whisper
  encoder_conf: {}
  decoder: whisper
  decoder_conf: {}
  policy_network: mlp
  policy_network_conf: {width: 64, head_width: 0, head_dropout: 0.15, impatience: 0.1}
  policy_loss: replay
  policy_loss_conf:
    prices: [0.03, 0.06, 0.12, 0.25]
    wrong_weight: 0.3
networks: [reina]
calibrations:
- policy: reina
  directions: [de-en, es-en, fr-en]
  settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
  latencies: [0.579, 0.681, 0.846, 0.869, 1.249, 1.607, 2.118, 2.784, 3.309, 3.951]
  thresholds: [2.07948, 1.81985, 1.28231, 0.466918, -0.362475, -1.22968, -2.34147,
    -3.74377, -5.24041, -10.0002]
  average_laggings: [0.194, 0.375, 0.492, 0.68, 1.089, 1.455, 2.072, 2.741, 3.273,
    3.915]
  options: {}
