#!/usr/bin/env bash
# Usage: run_slurm.sh [--sbatch-option=value]... [--jobs=N] [--nodes=N] [--gpus=N] [--resumes=true] LOG COMMAND...
# Submits the command and waits for it. It runs once on each node, with its job's number, from 1, in JOB.
# A command that resumes is queued again when it nears its time limit.
set -euo pipefail

jobs=1
options=(--wait --quiet --requeue --open-mode=append --ntasks-per-node=1)
while [[ $1 == --* ]]; do
    case "$1" in
        --jobs=*) jobs=${1#*=} ;;
        --gpus=0 | --resumes=false) ;;
        --gpus=*) options+=("--gres=gpu:${1#*=}") ;;
        --resumes=true) options+=(--signal=B:USR1@60) ;;
        *) options+=("$1") ;;
    esac
    shift
done
log=$1
shift
mkdir -p "$(dirname "${log}")"

name=reina-$(cksum <<< "${PWD}/${log}" | cut -d' ' -f1)
# Jobs outlive a lost connection. The next run then waits for them, and does not write beside them.
if [ "${jobs}" -gt 1 ]; then
    options+=("--array=1-${jobs}" "--output=${log}.%a")
    # As a singleton, an array would run its own jobs one at a time.
    earlier=$(squeue --me --name="${name}" --noheader --format=%F | sort -u | paste -sd: -)
    [ -z "${earlier}" ] || options+=("--dependency=afterany:${earlier}")
else
    options+=(--dependency=singleton "--output=${log}")
fi
trap 'scancel --me --name="${name}"' INT
sbatch "${options[@]}" --job-name="${name}" "$(dirname "${BASH_SOURCE[0]}")/slurm_job.sh" "$@"
