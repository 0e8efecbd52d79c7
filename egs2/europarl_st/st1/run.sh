#!/usr/bin/env bash
# Europarl-ST, English to and from German, French and Spanish.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
