#!/usr/bin/env bash
# CCMatrix's text beside Europarl-ST's speech.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
