# Training stage 2 in miniature. The components are those of stage 1.
freeze_param:
- base.encoder.conv1
- base.encoder.conv2
- base.encoder.embed_positions
- base.encoder.layers.0
- base.encoder.layers.1
- base.encoder.layers.2
cut_share: 0.8
tasks: [asr, mt, st]

batch_size: 16
valid_batch_size: 50
num_iters_per_epoch: 50
max_epoch: 12
optim: adamw
optim_conf: {lr: 0.0005, weight_decay: 0.0001}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 50}
grad_clip: 10
keep_nbest_models: 1
num_workers: 0
log_interval: 50
use_matplotlib: false
