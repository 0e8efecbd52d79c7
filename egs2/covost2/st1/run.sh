#!/usr/bin/env bash
# CoVoST 2, into English and English to German.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
