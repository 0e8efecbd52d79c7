# Training stage 1 in miniature.
encoder: whisper
encoder_conf: {padding: none, position_code: time2vec}
# Only the encoder's last layer learns: at a rate that trains a new decoder in minutes, the others would forget.
freeze_param:
- base.encoder.conv1
- base.encoder.conv2
- base.encoder.embed_positions
- base.encoder.layers.0
- base.encoder.layers.1
- base.encoder.layers.2
decoder: tagged
decoder_conf: {width: 128, layers: 3, heads: 4, dropout: 0.0}
text_encoder: t5
text_encoder_conf: {layers: 2, heads: 4, dropout: 0.0}
tasks: [asr, mt, st]

batch_size: 16
valid_batch_size: 50
num_iters_per_epoch: 50
max_epoch: 8
optim: adamw
optim_conf: {lr: 0.001, weight_decay: 0.0001}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 50}
grad_clip: 10
keep_nbest_models: 1
num_workers: 0
log_interval: 50
use_matplotlib: false
