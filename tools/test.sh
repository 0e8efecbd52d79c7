#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools/install.sh --dev
# Two workers with a thread each: much of the time goes on imports, which use one core.
OMP_NUM_THREADS=1 exec tools/venv/bin/python -m pytest --numprocesses 2 --dist loadfile "$@"
