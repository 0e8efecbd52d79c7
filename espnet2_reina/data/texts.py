"""What the readers must know of a set's texts: whether Moses has tokenised them, and which language they are in."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from espnet2_reina.data.languages import language_name
from espnet2_reina.errors import UserError

# Enough to tell, whatever the set's size.
SAMPLE_TEXTS = 200
SPLIT_OFF_MARK = re.compile(r"\w [.,](?: |$)|(?:^| )&(?:apos|quot);|&apos; ")
ATTACHED_MARK = re.compile(r"\w[.,]$|\w, ")
# What Moses splits and does not join again: 06:30, km/h, geht's.
INSIDE_WORD = re.compile(r"(?<=\d) : (?=\d\d?\b)|(?<=\w) / (?=\w)|(?<=\w) &apos; (?=s\b)")
# The log-odds past which texts are surely in one language and not another. A few names give up to about 20.
SURE_MARGIN = 30.0


def are_tokenised(sample: Sequence[str]) -> bool:
    """As in `it &apos;s me .`"""
    n_split, n_attached = (sum(bool(mark.search(text)) for text in sample) for mark in (SPLIT_OFF_MARK, ATTACHED_MARK))
    return n_split > n_attached


def detokenised(text: str, language: str) -> str:
    """As ESPnet makes its references before it scores them, but with fewer broken words, which latency would count."""
    text = INSIDE_WORD.sub(lambda mark: mark[0].strip(), text)
    return _detokeniser(language).detokenize(text.split())


def language_scores(text: str) -> dict[str, float]:
    """The log-likelihood of the text in each of about a hundred languages."""
    return dict(_identifier().rank(text))


def sample_scores(sample: Sequence[str]) -> dict[str, float]:
    """The same for a set, which may be all in capitals."""
    return language_scores(" ".join(sample).lower())


def require_english(sample: Sequence[str], what: str) -> None:
    """English is the default target, but not for references that are plainly in another language."""
    scores = sample_scores(sample)
    best = max(scores, key=scores.__getitem__)
    if scores[best] - scores["en"] > SURE_MARGIN:
        raise UserError(
            f"{what} is not English but perhaps {language_name(best)}, and no target language is named; "
            f"name it, as in --target-lang {best} (to run.sh: --tgt_lang {best})"
        )


@cache
def _detokeniser(language: str) -> Any:
    from sacremoses import MosesDetokenizer

    return MosesDetokenizer(language)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
