# From the paper's policy to the shipped one, on the same passes.
based_on: conf/recipe_shipped.yaml
model: openai/whisper-base

variants:
  paper: {policy_config: &paper conf/shared/train_policy_small.yaml}
  tan: {policy_config: *paper, policy_changes: {policy_network_conf: {time_code: true}}}
  san: {policy_config: *paper, policy_changes: {policy_loss_conf: {alignment_weight: 1.0}}}
  cues: {policy_config: *paper, policy_changes: {policy_network_conf: &cues {confidence: true, attention: true}}}
  reachable: {policy_config: *paper, policy_changes: {policy_network_conf: *cues, policy_loss_conf: {reachable_only: true}}}
  scalars: {policy_changes: {policy_network_conf: {head_width: 0}}}
