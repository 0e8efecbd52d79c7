based_on: conf/shared/recipe_4gpu.yaml

corpora:
  mls: {directions: [de-en, fr-en, es-en]}
  fleurs: {directions: [de-en, fr-en, es-en]}
indexed_sets: [mls_*]           # read where they lie

train_sets: {mls_train_*: 1}
test_sets: [fleurs_test_*]
text_translation: {model: google/madlad400-3b-mt}
