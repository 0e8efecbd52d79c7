#!/usr/bin/env bash
# The stage driver of every recipe. The logic is in espnet2_reina.recipe.
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail

# Options
stage=1                  # the first stage to run
stop_stage=11            # the last stage to run
config=                  # in place of conf/recipe.yaml
model=                   # the model to start from: a hub name or a folder
data=                    # a folder or an archive with the corpus; for custom, also a manifest
src_lang=                # for custom: the language of clips that name none
tgt_lang=                # for custom: their target language; by default that of the references, else en
channel=                 # for custom: the one channel to use, counted from 0
audio_track=             # for custom: the audio track to use, counted from 0
tag=                     # writes exp/results_<tag> and exp/model_<tag>; may name one of the recipe's variants
policies=                # a,b,c in place of the recipe's policies
seed=0                   # for the cuts and the training
max_hours=               # train on at most this much audio
ngpu=0                   # GPUs of each node to train on; other jobs use one
num_nodes=1              # nodes to train on; above 1, choose Slurm in cmd.sh
nj=2                     # jobs side by side in stages 1, 2, 3, 7 and 9
allow_pipes=false        # true runs the shell commands in a wav.scp
# End of options

recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
option_names=(stage stop_stage config model data src_lang tgt_lang channel audio_track tag policies seed max_hours ngpu
    num_nodes nj allow_pipes)
# shellcheck source=../../../utils/parse_options.sh
. "${recipe}/utils/parse_options.sh"

# A path means what it meant where it was typed; one that is not there is looked for in the recipe.
for name in config model data; do
    if [[ -n ${!name} && ${!name} != /* && -e ${!name} && ! ${PWD} -ef ${recipe} ]]; then
        printf -v "${name}" %s "${PWD}/${!name}"
    fi
done
cd "${recipe}"
# shellcheck source=path.sh
. ./path.sh
# shellcheck source=cmd.sh
. ./cmd.sh

reina_stage=("${python}" -m espnet2_reina.bin.reina_stage)
for name in "${option_names[@]}"; do
    reina_stage+=("--${name}=${!name}")
done
reina_stage+=("--cpu_cmd=${cpu_cmd}" "--gpu_cmd=${gpu_cmd}")
"${reina_stage[@]}" 0

titles=(
    [1]="data preparation"
    [2]="audio dump"
    [3]="pseudo-labels"
    [4]="tokenizer"
    [5]="training stage 1, offline"
    [6]="training stage 2, truncated audio"
    [7]="training stage 3, policy"
    [8]="calibration"
    [9]="streaming decode"
    [10]="scoring"
    [11]="packing"
)
for number in "${!titles[@]}"; do
    if [ "${stage}" -le "${number}" ] && [ "${number}" -le "${stop_stage}" ]; then
        echo "[${SECONDS} s] Stage ${number}: ${titles[number]}" >&2
        utils/run_local.sh "exp/log/stage${number}.log" "${reina_stage[@]}" "${number}"
    fi
done
echo "[${SECONDS} s] Finished in ${recipe}" >&2
