based_on: conf/shared/recipe_4gpu.yaml

corpus: cvss_c
corpus_conf:
  directions: [de-en, fr-en, es-en]

published: cvss_c               # which also scores without case and punctuation, as the references are
latencies: [1.5, 2, 2.5, 3, 4, 5]
