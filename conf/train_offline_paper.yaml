# Training stage 1 of REINAStream as in the paper, which took 5 days on 24 A100s.
# In the recipe: model: openai/whisper-medium, tokenizer: mistral, labels: reference, profile: paper, and train_sets
# in the ratios MuST-C 1, CVSS 1, MLS en-X 2, MLS X-en 4, CCMatrix 4, MOSEL 4.
encoder: whisper            # 307M
encoder_conf: {padding: none, position_code: time2vec}
freeze_param: [base.encoder.embed_positions]    # Whisper's sinusoids
decoder: tagged             # 101M
decoder_conf: {width: 512, layers: 16, heads: 8, dropout: 0.1}
text_encoder: t5            # 38M
text_encoder_conf: {layers: 12, heads: 8, dropout: 0.1}
tasks: [asr, mt, st]
label_smoothing: 0.1

batch_size: 768             # over all GPUs; with fewer than 24, divide it and multiply accum_grad
accum_grad: 1
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}  # constant
grad_clip: 10

# Ours from here. The paper gives no number of steps; these 200,000 fill its 5 days at 2 s each.
num_iters_per_epoch: 200    # a checkpoint every few minutes
max_epoch: 1000
keep_nbest_models: 1
use_amp: true
recompute_layers: true
num_workers: 4
use_matplotlib: false
