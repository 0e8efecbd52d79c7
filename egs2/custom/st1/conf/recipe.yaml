based_on: conf/shared/recipe_whisper.yaml

corpus: custom
corpus_conf:
  held_out_clips: 100           # the most that a dev or test set gets when it is split off
  # sets: {train: [a.tsv, b.tsv], dev: [dev.tsv], test: [test.tsv]}   # under --data; found by name if left out

train_sets: {train: 1}
test_sets: [test]

cuts: stream                    # for the paper's policy: `random`, and train_policy_small.yaml
policy_config: conf/shared/train_policy_replay.yaml
policies: [reina, edatt]
