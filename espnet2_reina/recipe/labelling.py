"""Stage 3: the base model's own offline translations become the labels, so a policy needs no references."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from espnet2_reina.data.dump import Clip, ClipShard
from espnet2_reina.data.labels import FAULTS, describe_counts, label_fault
from espnet2_reina.errors import UserError
from espnet2_reina.files import write_text
from espnet2_reina.recipe.plan import LABEL_COUNTS, Plan
from espnet2_reina.streaming.sweep import translate_offline

logger = logging.getLogger(__name__)


def label_set(plan: Plan, name: str, folder: Path) -> None:
    """Dev and test sets are labelled too: calibration and the teacher-forced measure follow the offline output."""
    dumped = ClipShard(plan.dump(name).folder)
    clips = _choose(plan, name, dumped)
    if name in plan.config.train_sets and plan.config.labels == "reference":
        labels: Iterator[str] = (clip.translation for clip in clips)
    else:
        labels = translate_offline(plan.base_translator.engine(), clips, f"labelling {name}")
    counts = Counter({"not chosen": len(dumped) - len(clips), "kept": 0} | dict.fromkeys(FAULTS, 0))

    with (folder / "dropped.jsonl").open("w", encoding="utf-8") as dropped:

        def usable() -> Iterator[Clip]:
            for clip, label in zip(clips, labels, strict=True):
                fault = label_fault(label, clip.src_lang, clip.tgt_lang)
                counts[fault or "kept"] += 1
                if fault:
                    print(
                        json.dumps({"id": clip.id, "fault": fault, "label": label}, ensure_ascii=False),
                        file=dropped,
                    )
                else:
                    yield replace(clip, translation=label)

        kept = ClipShard.write(folder, usable())
    summary = describe_counts(counts)
    if not kept:
        raise UserError(f"{name} has no usable label ({summary}); check its audio, its languages and train_seconds")
    write_text(folder / LABEL_COUNTS, json.dumps(counts))
    logger.info("%s: %s", name, summary)


def _choose(plan: Plan, name: str, dumped: ClipShard) -> list[Clip]:
    """The clips within the limits. Where a limit binds, the same random ones in every run."""
    seconds = np.array([clip.seconds for clip in dumped])
    order = np.random.default_rng(0).permutation(len(dumped))
    if name in plan.held_out_sets:
        order = order[: plan.config.teacher_forced_clips]
    else:
        shortest, longest = plan.config.train_seconds
        order = order[(shortest <= seconds[order]) & (seconds[order] <= longest)]
        order = order[seconds[order].cumsum() <= (plan.seconds_per_train_set or np.inf)]
    return [dumped[index] for index in np.sort(order)]
