#!/usr/bin/env bash
# The paper: its model, its mix of corpora, its tables and its ablations.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
