#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools/install.sh --dev
exec tools/venv/bin/python -m pytest "$@"
