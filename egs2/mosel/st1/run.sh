#!/usr/bin/env bash
# MOSEL's transcripts beside Europarl-ST's translations, tested on FLEURS.
# The settings are in conf/recipe.yaml; --help lists the options.
exec "$(dirname "${BASH_SOURCE[0]}")/st.sh" "$@"
