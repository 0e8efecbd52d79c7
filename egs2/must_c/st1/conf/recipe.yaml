based_on: conf/shared/recipe_4gpu.yaml

corpus: must_c
corpus_conf:
  directions: [en-de, en-fr, en-es]
  version: 1

test_sets: [test_*]             # tst-COMMON; he_* is tst-HE
published: must_c
