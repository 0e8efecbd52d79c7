# The policies that come with the package. Their model card names the data and the commands.
based_on: conf/shared/recipe_whisper.yaml

corpora:
  voices: &voices               # many speakers of ten languages
    corpus: custom
    max_hours: 0.6
    sets: {train: [unlabelled.tsv], dev: [dev.tsv], test: [test.tsv]}
  german: &german               # one speaker, for a language that puts its verbs last
    corpus: custom
    max_hours: 0.12
    sets: {train: [train.tsv], dev: [dev.tsv], test: [benchmark.tsv]}
  # Most clips last 4 s, and teach nothing about long sentences.
  long_voices: {<<: *voices, max_hours: 0.25, longest_first: true}
  long_german: {<<: *german, max_hours: 0.12, longest_first: true}
train_sets: {voices_train: 5, german_train: 1, long_voices_train: 3, long_german_train: 1}
dev_set: voices_dev
test_sets: [voices_dev]         # so that choices are made on dev; `reina evaluate` scores the other two

padding: condensed
cuts: stream
policy_config: conf/shared/train_policy_replay.yaml
policies: [reina]
