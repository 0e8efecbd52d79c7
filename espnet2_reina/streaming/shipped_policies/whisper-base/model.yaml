format_version: 4
base_model: openai/whisper-base
base_digest: 53e0c6c86cb5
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
  latencies: [1.0, 1.0, 1.115, 1.218, 1.676, 2.175, 2.84, 3.439, 4.044]
  thresholds: [1.88631, 1.40624, 0.812813, 0.0233994, -0.936661, -2.19113, -3.77979,
    -5.84009, -11.0531]
  average_laggings: [0.574, 0.574, 0.574, 0.753, 1.34, 1.803, 2.446, 3.226, 3.896]
  options: {}
