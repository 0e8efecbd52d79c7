# The policies that come with the package. Their model card names the data and the commands.
based_on: conf/shared/recipe_whisper.yaml

corpora:
  voices:                       # many speakers of ten languages
    corpus: custom
    max_hours: 0.73
    sets: {train: [unlabelled.tsv], dev: [dev.tsv], test: [test.tsv]}
  german:                       # one speaker, for a language that puts its verbs last
    corpus: custom
    max_hours: 0.25
    sets: {train: [train.tsv], dev: [dev.tsv], test: [benchmark.tsv]}
train_sets: {voices_train: 3, german_train: 1}
dev_set: voices_dev
test_sets: [voices_dev]         # so that choices are made on dev; `reina evaluate` scores the other two

padding: condensed              # whisper-tiny's default is five times slower
cuts: stream
policy_config: conf/shared/train_policy_replay.yaml
policies: [reina]
