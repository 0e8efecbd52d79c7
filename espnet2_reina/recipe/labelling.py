"""Stage 3: choosing the clips and their labels. With the model's own translations, no references are needed."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from espnet2_reina.data.audio import MAX_SECONDS
from espnet2_reina.data.cutting import heard_pieces
from espnet2_reina.data.dump import Clip, ClipShard
from espnet2_reina.data.labels import FAULTS, describe_counts, label_fault
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing, write_text
from espnet2_reina.models.fetching import fetch_text_model
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.parts import CLIPS_PER_PART, Report, count_parts, is_due, join_parts, write_part
from espnet2_reina.recipe.plan import LABEL_COUNTS, Plan

if TYPE_CHECKING:
    from espnet2_reina.models.text_translator import TextTranslator

logger = logging.getLogger(__name__)

CHOSEN = "chosen.npy"
TRANSCRIPT_ONLY = "with a transcript alone"
MACHINE_TRANSLATED = "of all these translated by the text model"


def label_set(plan: Plan, name: str, folder: Path) -> None:
    """Dev and test sets are labelled too: calibration and the teacher-forced measure follow the labels."""
    dumped = ClipShard(plan.dump(name).folder)
    with replacing(folder / CHOSEN) as partial:
        np.save(partial, chosen := _choose(plan, name, dumped))
    n_parts = count_parts(len(dumped))
    if plan.options.uses_cluster:
        for model in set(_text_models(plan, name, dumped)):
            fetch_text_model(model)
    uses_model = not plan.uses_references(name) or any(_text_models(plan, name, dumped))
    run_jobs(plan, "labelling.label_parts", name, folder=folder, n_parts=n_parts, uses_model=uses_model)
    found = join_parts(folder, n_parts, "dropped.jsonl")
    (folder / CHOSEN).unlink()
    translated = {MACHINE_TRANSLATED: n} if (n := found.pop(MACHINE_TRANSLATED, 0)) else {}
    counts = {"not chosen": int((~chosen).sum()), "kept": 0} | dict.fromkeys(FAULTS, 0) | found | translated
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
        report = Report()
        if engine is not None:
            clips = list(_readable(clips, report))
            if name in plan.train_sets and not plan.cuts_at_random(name):
                clips = [piece for clip in clips for piece in heard_pieces(clip, plan.settings.chunk)]
        elif _translates_texts(plan, name):
            clips = _with_translations(plan, clips, report)
        labels: Iterable[str] = (clip.translation for clip in clips)
        if engine is not None:
            labels = translate_offline(engine, clips, f"labelling {name}")
        write_part(folder, number, _usable(zip(clips, labels, strict=True), keeps_transcripts, report), report)


def _translates_texts(plan: Plan, name: str) -> bool:
    """A model's translations never stand in for a dev or test set's references."""
    return plan.config.text_translation is not None and name in plan.train_sets


def _text_models(plan: Plan, name: str, clips: Iterable[Clip]) -> Iterator[str]:
    """The model for each clip whose transcript is to be translated."""
    if (settings := plan.config.text_translation) and _translates_texts(plan, name):
        for clip in clips:
            if clip.lacks_translation:
                yield _for_languages(settings.model, clip.src_lang, clip.tgt_lang)


def _with_translations(plan: Plan, clips: list[Clip], report: Report) -> list[Clip]:
    settings = plan.config.text_translation
    made: dict[str, str] = {}
    assert settings is not None
    for src, tgt in sorted({(clip.src_lang, clip.tgt_lang) for clip in clips if clip.lacks_translation}):
        model = _text_model(_for_languages(settings.model, src, tgt), plan.options.ngpu)
        prefix = model.prefix(src, tgt) if settings.prefix is None else _for_languages(settings.prefix, src, tgt)
        own = [clip for clip in clips if clip.lacks_translation and clip.direction == f"{src}-{tgt}"]
        texts = model.translate([prefix + clip.transcript for clip in own], settings.beam, settings.batch_size)
        made |= {clip.id: text for clip, text in zip(own, texts, strict=True)}
    report.counts[MACHINE_TRANSLATED] += len(made)
    return [replace(clip, translation=made.get(clip.id, clip.translation)) for clip in clips]


def _for_languages(template: str, src: str, tgt: str) -> str:
    return template.replace("{src}", src).replace("{tgt}", tgt)


@lru_cache(1)
def _text_model(name: str, ngpu: int) -> "TextTranslator":
    from espnet2_reina.models.text_translator import TextTranslator
    from espnet2_reina.streaming.translator import find_device

    return TextTranslator(name, find_device("cuda" if ngpu else "cpu"))


def _readable(clips: list[Clip], report: Report) -> Iterator[Clip]:
    for clip in clips:
        if clip.is_readable:
            yield clip
        else:
            report.counts["unreadable"] += 1
            report.notes.append(json.dumps({"id": clip.id, "fault": "unreadable"}, ensure_ascii=False))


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
        # Teacher forcing hears a clip at once. Stage 9 streams every one, whatever its length.
        fits = np.fromiter((0 < clip.seconds <= MAX_SECONDS for clip in dumped), bool, len(dumped))
        order = order[fits[order]][: plan.config.teacher_forced_clips]
    else:
        seconds = np.fromiter((clip.seconds for clip in dumped), float, len(dumped))
        order = order[(shortest <= seconds[order]) & (seconds[order] <= longest)]
        order = order[seconds[order].cumsum() <= (plan.seconds_per_train_set or 0)]
    chosen = np.zeros(len(dumped), bool)
    chosen[order] = True
    return chosen
