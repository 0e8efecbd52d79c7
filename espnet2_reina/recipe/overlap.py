"""Finding dev and test sentences that also occur in training."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from espnet2_reina.data.dump import Clip, ClipShard
from espnet2_reina.files import write_text
from espnet2_reina.recipe.plan import OVERLAP_SUMMARY, Plan

logger = logging.getLogger(__name__)

LISTING = "overlap.tsv"
NOT_WORDS = re.compile(r"\W+")
# "Thank you" is in every corpus, and tells of no leak.
LEAST_LETTERS = 12


def find_overlap(plan: Plan, folder: Path) -> None:
    """In either language, whatever the letter case and the punctuation."""
    held_out: dict[str, list[tuple[str, str]]] = {}
    for name in plan.held_out_sets:
        for clip in ClipShard(plan.dump(name).folder):
            for sentence in _sentences(clip):
                held_out.setdefault(sentence, []).append((name, clip.id))
    found: dict[tuple[str, str], tuple[str, str]] = {}
    for name in plan.train_sets if held_out else ():
        for clip in ClipShard(plan.dump(name).folder):
            for sentence in _sentences(clip):
                found |= {place: (name, clip.id) for place in held_out.pop(sentence, ()) if place not in found}

    rows = [("set", "id", "training_set", "training_id"), *((*place, *twin) for place, twin in sorted(found.items()))]
    write_text(folder / LISTING, "".join("\t".join(row) + "\n" for row in rows))
    counts = Counter(name for name, _ in sorted(found))
    summary = ", ".join(f"{n} of {len(ClipShard(plan.dump(name).folder))} in {name}" for name, n in counts.items())
    write_text(folder / OVERLAP_SUMMARY, summary)
    if summary:
        logger.warning(
            "warning: sentences also occur in training: %s; see %s", summary, plan.overlap().folder / LISTING
        )


def _sentences(clip: Clip) -> Iterator[str]:
    for text in (clip.transcript, clip.translation):
        if len(letters := NOT_WORDS.sub("", text.casefold())) >= LEAST_LETTERS:
            yield letters
