format_version: 4
base_model: openai/whisper-tiny
base_digest: 09f7887ab9b6
profile: live
components:
  encoder: whisper
  encoder_conf: {}
  decoder: whisper
  decoder_conf: {}
  policy_network: mlp
  policy_network_conf: {width: 64, head_width: 12, head_dropout: 0.15, impatience: 0.15,
    first_impatience: 1.0}
  policy_loss: replay
  policy_loss_conf:
    prices: [0.06, 0.1, 0.16, 0.3]
    wrong_weight: 0.15
networks: [reina]
calibrations:
- policy: reina
  directions: [de-en, es-en, fr-en]
  settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed, safeguards: true}
  latencies: [1.416, 1.476, 1.482, 1.482, 1.67, 1.764, 2.309, 2.844, 3.388, 4.07]
  thresholds: [-0.928346, -0.949345, -0.970585, -1.00228, -1.15517, -1.57827, -3.05217,
    -4.70017, -7.25531, -13.9894]
  average_laggings: [0.793, 0.793, 0.799, 0.799, 1.03, 1.03, 1.689, 2.251, 2.792,
    3.581]
  options: {}
