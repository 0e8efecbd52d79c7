based_on: conf/shared/recipe_4gpu.yaml

corpus: covost2
corpus_conf:
  directions: [de-en, fr-en, es-en, en-de]
