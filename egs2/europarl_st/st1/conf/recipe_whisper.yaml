# A policy for frozen Whisper, in place of a new model.
based_on: conf/shared/recipe_whisper.yaml

corpus: europarl_st
corpus_conf:
  directions: [de-en, fr-en, es-en]
