"""Finding the pseudo-labels that would teach a policy nonsense."""

import re

from espnet2_reina.data.texts import language_scores

# A phrase four times running, or some letters eight times. Three times is still speech: "no, no, no".
LOOP = re.compile(r"\b((?:\w+ ){1,12}?)\1{3}|(\w{1,6}?)\2{7}")
# The log-odds for the source language past which a label counts as untranslated. Names give smaller ones.
WRONG_LANGUAGE_MARGIN = 7.0

FAULTS = ("empty", "looping", "wrong language")


def label_fault(label: str, src_lang: str, tgt_lang: str) -> str | None:
    """One of FAULTS, or None for a usable label."""
    words = re.findall(r"\w+", label.lower())
    if not words:
        return "empty"
    if LOOP.search(" ".join(words) + " "):
        return "looping"
    scores = language_scores(label)
    # Only the source language competes: among a hundred languages, a short text is often misjudged.
    if tgt_lang in scores and scores.get(src_lang, max(scores.values())) - scores[tgt_lang] > WRONG_LANGUAGE_MARGIN:
        return "wrong language"
    return None


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number} {what}" for what, number in counts.items())
