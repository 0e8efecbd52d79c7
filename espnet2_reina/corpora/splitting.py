"""Splitting dev and test sets off training data."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError

logger = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1
# What a held-out set does not share with training: the first of these of which there are enough.
UNITS: dict[str, Callable[[Utterance], object]] = {
    "speaker": lambda clip: clip.speaker or (clip.audio, clip.archive_offset),
    "recording": lambda clip: (clip.audio, clip.archive_offset),
    "clip": lambda clip: clip.id,
}


def shuffled(clips: Iterable[Utterance]) -> list[Utterance]:
    """In an order that looks random, and depends on the ids alone."""
    return sorted(clips, key=lambda clip: hashlib.sha256(clip.id.encode(errors="replace")).digest())


def split_off(sets: dict[str, list[Utterance]], missing: Sequence[str], most: int) -> dict[str, list[Utterance]]:
    if not missing:
        return sets
    train = shuffled(sets["train"])
    unit, groups = _groups(train, len(missing) + 1)
    size = min(most, max(1, round(HELD_OUT_SHARE * len(train))))
    # A held-out set is scored against translations only if each of its clips has one.
    translated = [group for group in groups if all(clip.translation for clip in group)]
    free = translated if len(translated) > len(missing) else groups
    free.remove(max(free, key=len))  # training keeps at least this one

    held: dict[str, list[Utterance]] = {}
    for name, later in zip(missing, range(len(missing) - 1, -1, -1), strict=True):
        left: list[list[Utterance]] = []
        held[name] = []
        for number, group in enumerate(free):
            spare = len(left) + len(free) - number > later
            if spare and len(held[name]) + len(group) <= size:
                held[name] += group
            else:
                left.append(group)
        if not held[name]:
            left.remove(smallest := min(left, key=len))
            held[name] = smallest
        free = left
    taken = {clip.id for clips in held.values() for clip in clips}
    for name, clips in held.items():
        if 0 < (n_translated := sum(bool(clip.translation) for clip in clips)) < len(clips):
            logger.warning(
                "%s: only %d of %d clips have a translation, so none is used", name, n_translated, len(clips)
            )
            clips = [replace(clip, translation="") for clip in clips]
        held[name] = clips[:most]
        unused = f"; {len(clips) - most} more of the same {unit} are not used" * (len(clips) > most)
        logger.info("%s: %d clips are split off by %s%s", name, len(held[name]), unit, unused)
    return sets | held | {"train": [clip for clip in train if clip.id not in taken]}


def _groups(clips: list[Utterance], least: int) -> tuple[str, list[list[Utterance]]]:
    for unit, key in UNITS.items():
        groups: dict[object, list[Utterance]] = {}
        for clip in clips:
            groups.setdefault(key(clip), []).append(clip)
        if len(groups) >= least and (unit != "speaker" or any(clip.speaker for clip in clips)):
            return unit, list(groups.values())
    raise UserError(f"{len(clips)} clips are too few to split a dev and a test set off; add more, or raise --max_hours")
