corpus: asterisk
corpus_conf:
  languages: [fr, es]           # it and ru exist too
  dev_clips: 60
  test_clips: 80
  held_out_seconds: [2, 12]     # a family of prompts with a clip outside this range goes to training

train_sets: {train: 1}          # folders under data/, with their mixing ratios
dev_set: dev
test_sets: [test]

model: openai/whisper-base
profile: live

labels: self                    # or reference
train_seconds: [1, 12]          # single words teach little about waiting, and long menus cost the most
cuts_per_clip: 4
policy_config: conf/shared/train_policy_small.yaml

policies: [reina, edatt, alignatt, local-agreement, wait-k, dig-sst]
latencies: [1, 1.5, 2, 2.5, 3, 4]
