# SCALED DOWN: training stage 2 after train_offline_4gpu.yaml, for under a day.
freeze_param: [base.encoder.embed_positions]
tasks: [asr, mt, st]
label_smoothing: 0.1
cut_share: 0.8

batch_size: 96
accum_grad: 2
num_iters_per_epoch: 600
max_epoch: 200              # 60,000 steps
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
grad_clip: 10
keep_nbest_models: 5
use_amp: true
num_workers: 4
use_matplotlib: false
