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
  latencies: [1.394, 1.394, 1.394, 1.394, 1.394, 1.664, 2.172, 2.792, 3.34, 4.072]
  thresholds: [-0.696629, -0.720939, -0.746381, -0.771341, -0.829025, -1.57476, -3.57311,
    -6.09609, -9.26109, -17.5419]
  average_laggings: [0.938, 0.938, 0.96, 1.008, 1.008, 1.286, 1.803, 2.464, 3.046,
    3.924]
  options: {}
