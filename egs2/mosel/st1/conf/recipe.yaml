based_on: conf/shared/recipe_4gpu.yaml

corpora:
  mosel: {directions: [de-de, fr-fr, es-es], years: [2019, 2020]}   # de-de is transcription
  europarl_st: {directions: [de-en, fr-en, es-en]}
  fleurs: {directions: [de-en, fr-en, es-en]}
indexed_sets: [mosel_*]         # read where they lie

train_sets: {mosel_train_*: 4, europarl_st_train_*: 1}
test_sets: [fleurs_test_*]
