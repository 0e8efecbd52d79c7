# The paper's policy and loss, scaled down for under an hour of speech on a CPU.
encoder: whisper
decoder: whisper
policy_network: transformer
policy_network_conf:
  width: 64
  layers: 2
  heads: 4
  input_dropout: 0.4    # without it, so few clips are learnt by heart
  output: logit
policy_loss: reina
policy_loss_conf:
  monotonicity_weight: 1.0
  slack: 0.5
  l2_weight: 0.05

batch_size: 32
valid_batch_size: 128
num_iters_per_epoch: 100
max_epoch: 10
optim: adamw
optim_conf: {lr: 0.001, weight_decay: 0.01}
scheduler: warmuplr     # inverse square root
scheduler_conf: {warmup_steps: 100}
keep_nbest_models: 6    # their average is the policy
num_workers: 0
log_interval: 100
use_matplotlib: false   # the plots would take longer than the epochs; TensorBoard has the curves
