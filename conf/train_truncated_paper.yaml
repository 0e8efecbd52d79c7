# Training stage 2 of REINAStream as in the paper: stage 1 again on cut audio, for 2 days on 24 A100s.
# The components and the mixing ratios are those of stage 1.
freeze_param: [base.encoder.embed_positions]
tasks: [asr, mt, st]
label_smoothing: 0.1
cut_share: 0.8

batch_size: 768
accum_grad: 1
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
grad_clip: 10

# Ours from here: 80,000 steps, in the paper's proportion to stage 1.
num_iters_per_epoch: 200
max_epoch: 400
keep_nbest_models: 1
use_amp: true
recompute_layers: true
num_workers: 4
use_matplotlib: false
