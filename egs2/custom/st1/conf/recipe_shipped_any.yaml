# The policy for any other Whisper, which reads the scalars alone.
based_on: conf/recipe_shipped.yaml
policy_changes: {policy_network_conf: {head_width: 0}}
