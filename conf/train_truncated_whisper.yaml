# Training stage 2 for a Whisper base, cheap enough for a CPU: only the decoder's layers learn.
# Name it as a recipe's truncated_config. The result is a Whisper checkpoint in Hugging Face's format.
freeze_param: [base.encoder, base.decoder.embed_tokens, base.decoder.embed_positions]
tasks: [st]
label_smoothing: 0.0        # Whisper was trained without it, and the policies rely on its probabilities
cut_share: 0.8

batch_size: 16
num_iters_per_epoch: 25
max_epoch: 4
optim: adamw
optim_conf: {lr: 0.00001, weight_decay: 0.0}
grad_clip: 10
keep_nbest_models: 1
num_workers: 0
use_matplotlib: false
