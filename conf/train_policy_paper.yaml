# Training stage 3 with the paper's policy (6M parameters) and schedule. It needs a large corpus and GPUs.
# The paper gives no learning rate or batch size for this stage; these are its stage 1 values.
encoder: whisper
decoder: whisper
policy_network: transformer
policy_network_conf: {width: 512, layers: 2, heads: 4, output: logit}
policy_loss: reina
policy_loss_conf: {monotonicity_weight: 1.0, slack: 0.5, l2_weight: 0.05}

batch_size: 768
max_epoch: 20
optim: adamw
optim_conf: {lr: 0.0001, weight_decay: 0.0001}
scheduler: warmuplr     # inverse square root
scheduler_conf: {warmup_steps: 5000}
grad_clip: 10
keep_nbest_models: 1
num_workers: 4
