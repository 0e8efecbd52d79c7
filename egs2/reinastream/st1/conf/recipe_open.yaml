# Open downloads only: Europarl-ST and FLEURS take the places of MuST-C and CVSS-C, so no published table applies.
based_on: conf/recipe.yaml

corpora:
  europarl_st: {directions: &six [de-en, fr-en, es-en, en-de, en-fr, en-es]}
  fleurs: {directions: *six}
  mls: {directions: *six}
  ccmatrix: {directions: *six, text_pairs: 10000000}
  mosel: {directions: [en-en, de-de, fr-fr, es-es], years: [2013, 2014, 2015, 2016, 2017, 2018, 2019, 2020]}

train_sets:
  europarl_st_train_*: 1
  fleurs_train_*: 0.25          # it is small
  mls_train_en-*: 2
  mls_train_*-en: 4
  ccmatrix_train_*: 4
  mosel_train_*: 4              # without the years of Europarl-ST's debates
policy_sets: {europarl_st_train_*: 3, fleurs_train_*: 1, mls_train_en-*: 6, mls_train_*-en: 6}
test_sets: [europarl_st_test_*, fleurs_test_*]

teacher_forced_clips: 1200
published: null
variants:
  europarl_st_only: {policies: [reina], policy_sets: {europarl_st_train_*: 1}}
  no_monotonicity: {policies: [reina], policy_changes: {policy_loss_conf: {monotonicity_weight: 0}}}
  no_stage_2: {policies: [reina], truncated_config: null}
