corpus: toy
corpus_conf: {translated_clips: 2000, transcribed_clips: 500, text_pairs: 4000, dev_clips: 100, test_clips: 100}

train_sets:                     # folders under data/, with their mixing ratios
  train_de-en: 4
  train_en-fr: 4
  train_asr: 1                  # transcripts alone
  train_text: 3                 # no audio
dev_set: dev
test_sets: [test_de-en, test_en-fr]

model: openai/whisper-tiny      # its encoder
profile: paper
tokenizer: sentencepiece
vocabulary_size: 1000
labels: reference
train_seconds: [0.5, 10]
cuts_per_clip: 1

offline_config: conf/train_offline.yaml
truncated_config: conf/train_truncated.yaml
policy_config: conf/shared/train_policy_small.yaml
policy_changes:
  policy_network_conf: {width: 128, input_dropout: 0.0}

policies: [reina, edatt, alignatt, local-agreement, wait-k, dig-sst]
latencies: [0.4, 0.6, 0.8, 1, 1.25, 1.5, 2]
example_latency: 0.6

variants:                       # tagged runs; `--tag NAME` runs one alone
  no_monotonicity: {policies: [reina], policy_changes: {policy_loss_conf: {monotonicity_weight: 0}}}
  no_stage_2: {policies: [reina], truncated_config: null}
  sigmoid: {policies: [reina], policy_changes: {policy_network_conf: {output: sigmoid}}}
