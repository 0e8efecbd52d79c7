# SCALED DOWN: training stage 3 after train_truncated_4gpu.yaml, for a few hours.
policy_network: transformer
policy_network_conf: {width: 512, layers: 2, heads: 4, output: logit}
policy_loss: reina
policy_loss_conf: {monotonicity_weight: 1.0, slack: 0.5, l2_weight: 0.05}

batch_size: 192
num_iters_per_epoch: 400
max_epoch: 50               # 20,000 steps
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
scheduler: warmuplr         # inverse square root
scheduler_conf: {warmup_steps: 2000}
grad_clip: 10
keep_nbest_models: 5
num_workers: 4
use_matplotlib: false
