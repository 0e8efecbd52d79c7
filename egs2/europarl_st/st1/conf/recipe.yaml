based_on: conf/shared/recipe_4gpu.yaml

corpus: europarl_st
corpus_conf:
  directions: [de-en, fr-en, es-en, en-de, en-fr, en-es]

# The preset's steps would go through so few hours hundreds of times.
offline_changes: {max_epoch: 150}
truncated_changes: {max_epoch: 60}
