# The policy for any other Whisper: the ablations' `scalars`, on whisper-small.
based_on: conf/recipe_ablations.yaml
model: openai/whisper-small
variants: {}
policy_changes:
  policy_network_conf: {head_width: 0, impatience: 0.1, first_impatience: 0.0}
  policy_loss_conf: {prices: [0.03, 0.06, 0.12, 0.25], wrong_weight: 0.3}
