# shellcheck shell=bash disable=SC2034
# How a stage is run. The command is given a log file, then the program and its arguments.
stage_cmd=(utils/run_local.sh)
