# shellcheck shell=bash disable=SC2034
# Where jobs run: local or slurm. Downloads and light work always run where run.sh does.
cmd_backend=local

case "${cmd_backend}" in
    local)
        cpu_cmd=
        gpu_cmd=
        ;;
    slurm)
        # Add sbatch's options, each as --name=value: --partition=gpu, --account=speech, --time=4:00:00.
        cpu_cmd="utils/run_slurm.sh --cpus-per-task=2 --mem=8G"
        gpu_cmd="utils/run_slurm.sh --cpus-per-gpu=6 --mem-per-gpu=32G"
        ;;
    *)
        echo "cmd.sh: cmd_backend must be local or slurm, not ${cmd_backend}" >&2
        exit 2
        ;;
esac
