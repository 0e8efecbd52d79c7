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
  latencies: [1.179, 1.194, 1.354, 1.762, 2.218, 2.883, 3.518, 4.04]
  thresholds: [-0.621086, -0.658465, -1.07034, -3.34367, -5.61194, -8.34068, -11.5623,
    -18.6325]
  average_laggings: [1.002, 1.081, 1.195, 1.677, 2.178, 2.841, 3.477, 4.004]
  options: {}
