"""Corpus readers, one module each: a native layout in, sets of utterances out."""

from espnet2_reina.corpora.asterisk import Asterisk
from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.corpora.toy import Toy
from espnet2_reina.errors import UserError
from espnet2_reina.plugins import with_plugins


def corpus_class(name: str) -> type[AbsCorpus]:
    corpora = with_plugins("corpus", {"asterisk": Asterisk, "toy": Toy})
    if name not in corpora:
        raise UserError(f"there is no corpus {name!r}; choose from {', '.join(corpora)}")
    return corpora[name]
