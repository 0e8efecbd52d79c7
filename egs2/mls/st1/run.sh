#!/usr/bin/env bash
# MLS with machine translations, tested on FLEURS.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
