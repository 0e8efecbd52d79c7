#!/usr/bin/env bash
# CVSS-C, German, French and Spanish to English.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
