"""Stage 3: choosing the clips and their labels. With the model's own translations, no references are needed."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from espnet2_reina.data.dump import Clip, ClipShard
from espnet2_reina.data.labels import FAULTS, describe_counts, label_fault
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing, write_text
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.parts import CLIPS_PER_PART, Report, count_parts, is_due, join_parts, write_part
from espnet2_reina.recipe.plan import LABEL_COUNTS, Plan

logger = logging.getLogger(__name__)

CHOSEN = "chosen.npy"
TRANSCRIPT_ONLY = "with a transcript alone"


def label_set(plan: Plan, name: str, folder: Path) -> None:
    """Dev and test sets are labelled too: calibration and the teacher-forced measure follow the labels."""
    dumped = ClipShard(plan.dump(name).folder)
    with replacing(folder / CHOSEN) as partial:
        np.save(partial, _choose(plan, name, dumped))
    n_parts = count_parts(len(dumped))
    run_jobs(
        plan, "labelling.label_parts", name, folder=folder, n_parts=n_parts, uses_model=not plan.uses_references(name)
    )
    found = join_parts(folder, n_parts, "dropped.jsonl")
    (folder / CHOSEN).unlink()
    counts = {"not chosen": len(dumped) - found.total(), "kept": 0} | dict.fromkeys(FAULTS, 0) | found
    summary = describe_counts(counts)
    if not len(ClipShard(folder)):
        raise UserError(f"{name} has no usable label ({summary}); check its audio, its languages and train_seconds")
    write_text(folder / LABEL_COUNTS, json.dumps(counts))
    logger.info("%s: %s", name, summary)


def label_parts(plan: Plan, name: str, folder: Path, share: Share) -> None:
    dumped, chosen = ClipShard(plan.dump(name).folder), np.load(folder / CHOSEN, mmap_mode="r")
    engine = None
    if not plan.uses_references(name):
        # Imported here, since references need no torch.
        from espnet2_reina.recipe.loading import load
        from espnet2_reina.streaming.sweep import translate_offline

        engine = load(plan, plan.origin).engine()
    # Such a clip can still teach a base to recognise speech.
    keeps_transcripts = engine is None and bool(plan.base_stages) and name in plan.train_sets
    for number, first in enumerate(range(0, len(dumped), CLIPS_PER_PART)):
        if not is_due(folder, number, share):
            continue
        clips = [dumped[first + index] for index in np.flatnonzero(chosen[first : first + CLIPS_PER_PART])]
        labels: Iterable[str] = (clip.translation for clip in clips)
        if engine is not None:
            labels = translate_offline(engine, clips, f"labelling {name}")
        report = Report()
        write_part(folder, number, _usable(zip(clips, labels, strict=True), keeps_transcripts, report), report)


def _usable(labelled: Iterable[tuple[Clip, str]], keeps_transcripts: bool, report: Report) -> Iterator[Clip]:
    for clip, label in labelled:
        if keeps_transcripts and clip.tasks == ["asr"]:
            report.counts[TRANSCRIPT_ONLY] += 1
            yield replace(clip, translation="")
        elif fault := label_fault(label, clip.src_lang, clip.tgt_lang):
            report.counts[fault] += 1
            report.notes.append(json.dumps({"id": clip.id, "fault": fault, "label": label}, ensure_ascii=False))
        else:
            report.counts["kept"] += 1
            yield replace(clip, translation=label)


def _choose(plan: Plan, name: str, dumped: ClipShard) -> NDArray[np.bool_]:
    """Whether each clip is within the limits. Where a limit binds, the same random ones are in every run."""
    shortest, longest = plan.config.train_seconds
    if name in plan.train_sets and plan.seconds_per_train_set is None:
        return np.fromiter((shortest <= clip.seconds <= longest for clip in dumped), bool, len(dumped))
    order = np.random.default_rng(0).permutation(len(dumped))
    if name in plan.held_out_sets:
        order = order[: plan.config.teacher_forced_clips]
    else:
        seconds = np.fromiter((clip.seconds for clip in dumped), float, len(dumped))
        order = order[(shortest <= seconds[order]) & (seconds[order] <= longest)]
        order = order[seconds[order].cumsum() <= (plan.seconds_per_train_set or 0)]
    chosen = np.zeros(len(dumped), bool)
    chosen[order] = True
    return chosen
