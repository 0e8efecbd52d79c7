#!/usr/bin/env bash
# Makes tools/venv from the locked versions. Does nothing if it is up to date.
set -euo pipefail

usage="Usage: tools/install.sh [--dev] [--cpu]
  --dev  add the test and lint tools
  --cpu  take the much smaller CPU-only torch from download.pytorch.org"

cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
venv=tools/venv
stamp=${venv}/.installed
lock=tools/requirements.lock

fail() { echo "install.sh: $*" >&2; exit 1; }

# Earlier choices are kept, so that run.sh never undoes a --dev or a --cpu.
dev=false cpu=false installed=
[ -f "${stamp}" ] && read -r dev cpu installed < "${stamp}"
before="${dev} ${cpu} ${installed}"
for option in "$@"; do
    case "${option}" in
        --dev) dev=true ;;
        --cpu) cpu=true ;;
        -h | --help) echo "${usage}"; exit 0 ;;
        *) fail "unknown option ${option}; see --help" ;;
    esac
done

# The folder counts too: an environment does not survive a move.
wanted=$({ pwd; cat "${lock}" pyproject.toml; } | cksum)
[ "${before}" = "${dev} ${cpu} ${wanted}" ] && exit 0

if ! uv=$(command -v uv); then
    uv=${PWD}/tools/uv/bin/uv
    if [ ! -x "${uv}" ]; then
        # Outside the checkout, .python-version cannot hide the default Python.
        (target=${PWD}/tools/uv pin=$(grep -o '^uv==[^ ]*' "${lock}") && cd / &&
            python3 -m pip install --quiet --root-user-action ignore --upgrade --target "${target}" "${pin}") >&2 ||
            fail "could not fetch uv; install python3 with pip, or uv (https://docs.astral.sh/uv/)"
    fi
fi

echo "Installing into ${PWD}/${venv}" >&2
rm -f "${stamp}"
"${uv}" venv --quiet --allow-existing "${venv}" || fail "Python 3.12 is needed, and uv could not find or fetch it"
project=.
"${dev}" && project=".[dev]"
options=(--python "${venv}" --constraint "${lock}" --compile-bytecode --editable "${project}")
"${cpu}" && options+=(--torch-backend cpu --reinstall-package torch --reinstall-package torchaudio)
"${uv}" pip install --quiet "${options[@]}" || fail "the packages did not install; see the message above"
echo "${dev} ${cpu} ${wanted}" > "${stamp}"
