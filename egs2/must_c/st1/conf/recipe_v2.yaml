# Version 2 has German, Japanese and Chinese. The published results are on version 1, so none are shown.
based_on: conf/recipe.yaml

corpus_conf:
  directions: [en-de]
  version: 2
published: null
