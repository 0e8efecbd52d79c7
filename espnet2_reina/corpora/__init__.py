"""Corpus readers, one module each: a native layout in, sets of utterances out."""

from importlib import import_module

from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.errors import UserError
from espnet2_reina.plugins import with_plugins

# By module. Every stage asks for a recipe's corpora, and should not wait for the others' imports.
BUILT_IN = {
    "asterisk": "Asterisk",
    "ccmatrix": "CCMatrix",
    "covost2": "CoVoST2",
    "custom": "Custom",
    "cvss_c": "CvssC",
    "europarl_st": "EuroparlST",
    "fleurs": "Fleurs",
    "mls": "Mls",
    "mosel": "Mosel",
    "must_c": "MustC",
    "toy": "Toy",
}


def corpus_class(name: str) -> type[AbsCorpus]:
    if name in BUILT_IN:
        return getattr(import_module(f"{__name__}.{name}"), BUILT_IN[name])
    corpora = with_plugins("corpus", {})
    if name not in corpora:
        raise UserError(f"there is no corpus {name!r}; choose from {', '.join([*BUILT_IN, *corpora])}")
    return corpora[name]
