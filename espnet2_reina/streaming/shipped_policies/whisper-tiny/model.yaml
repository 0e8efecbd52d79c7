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
  latencies: [1.164, 1.164, 1.176, 1.266, 1.503, 1.81, 2.237, 2.788, 3.381, 4.084]
  thresholds: [0.380994, 0.267332, 0.126091, -0.120702, -0.362799, -0.93353, -1.69054,
    -2.69651, -4.60092, -9.31678]
  average_laggings: [0.665, 0.665, 0.665, 0.665, 0.798, 1.13, 1.685, 2.353, 3.066,
    3.795]
  options: {}
