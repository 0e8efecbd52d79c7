#!/usr/bin/env bash
# The whole paper in miniature, on synthetic speech. The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
