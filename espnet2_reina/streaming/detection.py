"""Telling which language a window is in."""

import math
from itertools import takewhile

from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.streaming.prefix_tree import PrefixTree
from espnet2_reina.streaming.search import Tokens
from espnet2_reina.streaming.state import Round

# No word is written until one language is this likely, or this much audio is heard.
SURE = 0.9
LEAST_SECONDS, MOST_SECONDS = 1.5, 3.0
# Speakers seldom change language, and short phrases are often misjudged.
ODDS_FOR_LAST = 20.0


def question(due: Round) -> Tokens:
    """The tokens after which the languages' prompts differ."""
    columns = zip(*due.stream.prompts.values(), strict=True)
    return tuple(column[0] for column in takewhile(lambda column: len({*column}) == 1, columns))


def detect_language(model: BaseModel, tree: PrefixTree, row: int, due: Round) -> str | None:
    asked, languages = question(due), list(due.stream.prompts)
    logits = model.decoder.logits(tree.state(row, asked)[None])[0].float()
    logits = logits[[prompt[len(asked)] for prompt in due.stream.prompts.values()]]
    if due.stream.language:
        logits[languages.index(due.stream.language)] += math.log(ODDS_FOR_LAST)
    probability, best = logits.softmax(0).max(0)
    sure = probability >= SURE and (due.seconds >= LEAST_SECONDS or languages[best] == due.stream.language)
    return languages[best] if sure or due.final or due.seconds >= MOST_SECONDS else None
