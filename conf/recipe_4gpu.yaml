# For a recipe's based_on: REINAStream through all three stages, SCALED DOWN for --ngpu 4 and about three days.
train_sets: {train*: 1}
test_sets: [test*]

model: openai/whisper-small     # its encoder
profile: paper
tokenizer: sentencepiece
labels: reference
offline_config: conf/shared/train_offline_4gpu.yaml
truncated_config: conf/shared/train_truncated_4gpu.yaml
policy_config: conf/shared/train_policy_4gpu.yaml

teacher_forced_clips: 900       # so that each direction can have thresholds of its own
policies: [reina, edatt, alignatt, local-agreement, wait-k, dig-sst]
latencies: [1, 1.5, 2, 2.5, 3, 4]
