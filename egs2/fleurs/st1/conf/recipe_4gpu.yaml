# For --ngpu 4. Ten hours a language cannot teach a new decoder, so Whisper's own is tuned on cut audio.
based_on: conf/recipe.yaml

model: openai/whisper-medium
labels: reference
truncated_config: conf/shared/train_truncated_whisper.yaml
truncated_changes: {batch_size: 64, num_iters_per_epoch: 100, max_epoch: 5, use_amp: true, num_workers: 4}
policy_config: conf/shared/train_policy_4gpu.yaml
policy_changes: {max_epoch: 10}
teacher_forced_clips: 900
policies: [reina, edatt, alignatt, local-agreement, wait-k, dig-sst]
