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
  policy_network_conf: {width: 64, head_width: 12, head_dropout: 0.15, impatience: 0.1}
  policy_loss: replay
  policy_loss_conf:
    prices: [0.03, 0.06, 0.12, 0.25]
    wrong_weight: 0.3
networks: [reina]
calibrations:
- policy: reina
  directions: [de-en, es-en, fr-en]
  settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
  latencies: [0.646, 0.78, 0.848, 1.284, 1.823, 2.339, 3.012, 3.441, 4.012]
  thresholds: [2.00367, 1.434, 0.672912, -0.448231, -1.81039, -3.36528, -5.28665,
    -7.3347, -12.6589]
  average_laggings: [0.291, 0.447, 0.616, 1.114, 1.711, 2.297, 2.975, 3.405, 3.976]
  options: {}
