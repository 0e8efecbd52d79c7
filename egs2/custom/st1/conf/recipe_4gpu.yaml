# With translations, in any direction: a new model through all three stages. It needs hundreds of hours.
based_on: conf/shared/recipe_4gpu.yaml

corpus: custom
corpus_conf:
  held_out_clips: 1000

train_sets: {train: 1}
test_sets: [test]
