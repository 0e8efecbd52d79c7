# shellcheck shell=bash disable=SC2034
# Sets `python`, making the checkout's environment first if it is missing or out of date.
root=$(cd -P ../../.. && pwd)
"${root}/tools/install.sh"
python=${root}/tools/venv/bin/python
