# A policy for frozen Whisper, in place of a new model.
based_on: conf/shared/recipe_whisper.yaml

corpus: cvss_c
corpus_conf:
  directions: [de-en, fr-en, es-en]

normalise: true                 # as the references are
