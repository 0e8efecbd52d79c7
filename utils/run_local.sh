#!/usr/bin/env bash
# Usage: run_local.sh LOG COMMAND...
# Runs the command on this machine. Its output goes to standard error and is added to LOG.
set -euo pipefail
log=$1
shift
mkdir -p "$(dirname "${log}")"
"$@" 2>&1 | tee -a "${log}" >&2
