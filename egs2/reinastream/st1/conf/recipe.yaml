corpora:                        # each may have its own `data: PATH`, in place of --data
  must_c: {directions: [en-de, en-fr, en-es], version: 1}
  cvss_c: {directions: [de-en, fr-en, es-en]}
  mls: {directions: &six [de-en, fr-en, es-en, en-de, en-fr, en-es]}
  ccmatrix: {directions: *six, text_pairs: 10000000}
  mosel: {directions: [en-en, de-de, fr-fr, es-es]}
indexed_sets: [mls_*, mosel_*]  # read where they lie

train_sets:                     # the paper's ratios; a pattern's sets share theirs equally
  must_c_train_*: 1
  cvss_c_train_*: 1
  mls_train_en-*: 2
  mls_train_*-en: 4
  ccmatrix_train_*: 4
  mosel_train_*: 4
policy_sets: {must_c_train_*: 2, cvss_c_train_*: 2, mls_train_en-*: 6, mls_train_*-en: 6}
test_sets: [must_c_test_*, cvss_c_test_*]

model: openai/whisper-medium    # its encoder
profile: paper
tokenizer: mistral
labels: reference
text_translation: {model: google/madlad400-3b-mt}
offline_config: conf/shared/train_offline_paper.yaml
truncated_config: conf/shared/train_truncated_paper.yaml
policy_config: conf/shared/train_policy_paper.yaml

teacher_forced_clips: 6000      # CVSS-C's dev sets are ten times MuST-C's, and each direction needs 100
policies: [reina, dig-sst, edatt, alignatt, local-agreement, wait-k]
latencies: [1, 1.5, 2, 2.5, 3.5, 5]
published: {must_c_*: must_c, cvss_c_*: cvss_c}

variants:                       # the paper's Tables 2 and 4
  must_c_only: {policies: [reina], policy_sets: {must_c_train_*: 1}, test_sets: [must_c_test_*]}
  no_monotonicity: {policies: [reina], policy_changes: {policy_loss_conf: {monotonicity_weight: 0}}}
  no_stage_2: {policies: [reina], truncated_config: null, test_sets: [must_c_test_*]}
