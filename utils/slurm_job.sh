#!/usr/bin/env bash
# The batch script that run_slurm.sh submits.
set -euo pipefail

export JOB=${SLURM_ARRAY_TASK_ID:-1}
# The ranks meet at this node, the job's first, on a port below those that the kernel hands out.
MASTER_ADDR=$(scontrol show node "${SLURMD_NODENAME}" | grep -o 'NodeAddr=[^ ]*' | cut -d= -f2)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
# All that a job needs was fetched before it was submitted.
export HF_HUB_OFFLINE=1
# Some versions of srun do not take this from the job.
[ -z "${SLURM_CPUS_PER_TASK:-}" ] || export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK}

trap 'scontrol requeue "${SLURM_JOB_ID}"; wait' USR1
srun --kill-on-bad-exit "$@" &
wait $!
