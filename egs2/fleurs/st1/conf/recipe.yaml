based_on: conf/shared/recipe_whisper.yaml

corpus: fleurs
corpus_conf:
  directions: [de-en, fr-en, es-en]
