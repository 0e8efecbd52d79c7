# Training stage 3 with the paper's policy and schedule, on any base. It took the paper under 12 hours.
# The paper's policy_sets have the ratios MuST-C 2, CVSS 2, MLS en-X 6, MLS X-en 6.
policy_network: transformer # 6M
policy_network_conf: {width: 512, layers: 2, heads: 4, output: sigmoid}
policy_loss: reina
policy_loss_conf: {monotonicity_weight: 1.0, slack: 0.5, l2_weight: 0.05}
optim: adamw
scheduler: warmuplr         # inverse square root
scheduler_conf: {warmup_steps: 5000}
max_epoch: 20

# Ours from here. The batch and the optimiser's settings are those of stage 1. An epoch is taken as 1,000 steps,
# which fits 20 into the paper's 12 hours at 2 s each; for more checkpoints, shorten it and raise max_epoch.
batch_size: 768
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
grad_clip: 10
num_iters_per_epoch: 1000
keep_nbest_models: 1
num_workers: 4
use_matplotlib: false
