# From the paper's policy to the shipped one, on the same passes.
based_on: conf/recipe_shipped.yaml
model: openai/whisper-base

corpora:                        # an hour of clips of any length
  voices: {corpus: custom, max_hours: 0.73, sets: {train: [unlabelled.tsv], dev: [dev.tsv], test: [test.tsv]}}
  german: {corpus: custom, max_hours: 0.25, sets: {train: [train.tsv], dev: [dev.tsv], test: [benchmark.tsv]}}
train_sets: {voices_train: 3, german_train: 1}

variants:
  paper: {policy_config: &paper conf/shared/train_policy_small.yaml}
  tan: {policy_config: *paper, policy_changes: {policy_network_conf: {time_code: true}}}
  san: {policy_config: *paper, policy_changes: {policy_loss_conf: {alignment_weight: 1.0}}}
  cues: {policy_config: *paper, policy_changes: {policy_network_conf: &cues {confidence: true, attention: true}}}
  reachable: {policy_config: *paper, policy_changes: {policy_network_conf: *cues, policy_loss_conf: {reachable_only: true}}}
  scalars:
    policy_changes:
      policy_network_conf: {head_width: 0, impatience: 0.1, first_impatience: 0.0}
      policy_loss_conf: &loss {prices: [0.03, 0.06, 0.12, 0.25], wrong_weight: 0.3}
  heads: {policy_changes: {policy_network_conf: {impatience: 0.1, first_impatience: 0.0}, policy_loss_conf: *loss}}
