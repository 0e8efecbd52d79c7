# SCALED DOWN: training stage 1 for four 40 GB GPUs and about two days. It will not give the paper's scores.
# Its length is an estimate from operation counts, and has not been measured.
# In the recipe: model: openai/whisper-small, tokenizer: sentencepiece, labels: reference, profile: paper.
encoder: whisper
encoder_conf: {padding: none, position_code: time2vec}
freeze_param: [base.encoder.embed_positions]
decoder: tagged
decoder_conf: {width: 512, layers: 6, heads: 8, dropout: 0.1}
text_encoder: t5
text_encoder_conf: {layers: 6, heads: 8, dropout: 0.1}
tasks: [asr, mt, st]
label_smoothing: 0.1

batch_size: 96
accum_grad: 2               # 192 rows a step
num_iters_per_epoch: 600
max_epoch: 500              # 150,000 steps
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
grad_clip: 10
keep_nbest_models: 5
use_amp: true
num_workers: 4
use_matplotlib: false
