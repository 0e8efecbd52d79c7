# Our best policy for frozen Whisper, for about an hour of speech on a CPU. It goes with a recipe's `cuts: stream`.
encoder: whisper
decoder: whisper
policy_network: mlp
policy_network_conf:
  width: 64
  head_width: 12        # with 0 it reads the scalars alone, and fits any Whisper
  head_dropout: 0.15
  impatience: 0.15      # this and the next are used in streams alone
  first_impatience: 1.0
policy_loss: replay
policy_loss_conf:
  prices: [0.06, 0.1, 0.16, 0.3]
  wrong_weight: 0.15

batch_size: 24          # clips, each with all its cuts
valid_batch_size: 64
num_iters_per_epoch: 50
max_epoch: 10
optim: adamw
optim_conf: {lr: 0.004, weight_decay: 0.05}
grad_clip: 1
scheduler: warmuplr     # inverse square root
scheduler_conf: {warmup_steps: 60}
keep_nbest_models: 6    # their average is the policy
num_workers: 0
log_interval: 50
use_matplotlib: false   # the plots would take longer than the epochs; TensorBoard has the curves
