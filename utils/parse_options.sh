# shellcheck shell=bash disable=SC2154
# Source this to turn `--name value` or `--name=value` into the variables listed in `option_names`.
# --help prints the sourcing script's lines between "# Options" and "# End of options".

while [ $# -gt 0 ]; do
    flag=${1%%=*}
    name=${flag#--}
    name=${name//-/_}
    if [[ ${flag} == --help || ${flag} == -h ]]; then
        echo "Usage: run.sh [--option value]..."
        sed -n '/^# Options/,/^# End of options/s/^\([a-z_]*\)=/  --\1 /p' "${BASH_SOURCE[1]}"
        exit 0
    elif [[ ${flag} != --* || ! ${name} =~ ^[a-z_]+$ || " ${option_names[*]} " != *" ${name} "* ]]; then
        echo "run.sh: unknown option ${flag}; see --help" >&2
        exit 2
    elif [[ $1 == *=* ]]; then
        printf -v "${name}" %s "${1#*=}"
        shift
    elif [ $# -ge 2 ]; then
        printf -v "${name}" %s "$2"
        shift 2
    else
        echo "run.sh: ${flag} needs a value" >&2
        exit 2
    fi
done
