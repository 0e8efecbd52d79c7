#!/usr/bin/env bash
# French and Spanish telephone prompts to English. The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
