based_on: conf/shared/recipe_4gpu.yaml

corpora:
  ccmatrix: {directions: &six [de-en, fr-en, es-en, en-de, en-fr, en-es], text_pairs: 10000000}
  europarl_st: {directions: *six}

train_sets: {ccmatrix_train_*: 4, europarl_st_train_*: 1}
test_sets: [europarl_st_test_*]
