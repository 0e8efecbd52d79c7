# For a recipe's based_on: a policy for frozen Whisper, into English. It needs no references, and no GPU.
train_sets: {train*: 1}
test_sets: [test*]

model: openai/whisper-small
profile: live
labels: self
policy_config: conf/shared/train_policy_small.yaml

policies: [reina, edatt, alignatt, local-agreement, wait-k]
latencies: [1, 1.5, 2, 2.5, 3, 4]
