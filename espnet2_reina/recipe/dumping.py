"""Stage 2: from data directories to archives and indexed shards."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, groupby, islice
from pathlib import Path
from statistics import fmean

import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE, Audio
from espnet2_reina.data.dump import Clip, ClipShard, dump_audio, index_audio
from espnet2_reina.data.kaldi import count_rows
from espnet2_reina.data.manifest import check_translations
from espnet2_reina.data.utterance import Utterance, refuse_loss
from espnet2_reina.disk import announce_disk
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import STAMP, file_state, is_empty_file
from espnet2_reina.progress import progress
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.parts import CLIPS_PER_PART, Report, count_parts, is_due, join_parts, write_part
from espnet2_reina.recipe.plan import Plan

logger = logging.getLogger(__name__)

SKIPPED = "skipped.txt"
CLIPS_TO_PROBE = 30
BYTES_PER_ROW = 500


def check_sets(runs: Sequence[Plan]) -> None:
    """Before any set is dumped: what would stop stage 9, after training; and audio that the keys do not cover."""
    for name, plan in {name: run for run in runs for name in run.config.test_sets}.items():
        clips = list(plan.utterances(name))
        with located(plan.data_dir(name)):
            check_translations(clips)
    for name, plan in {name: run for run in runs for name in run.sets}.items():
        if plan.has_large_tables(name) and plan.is_spoken(name) and plan.dump(name).done:
            _expire_if_audio_changed(plan, name)


def _expire_if_audio_changed(plan: Plan, name: str) -> None:
    dumped_at = (plan.dump(name).folder / STAMP).stat().st_mtime_ns
    for path, _ in groupby(utterance.audio for utterance in plan.utterances(name)):
        _, changed_at = file_state(path) or (0, 0)
        if changed_at > dumped_at:
            logger.info("%s has changed since %s was dumped", path, name)
            plan.dump(name).expire()
            return


def dump_set(plan: Plan, name: str, folder: Path) -> None:
    """Unusable training rows are skipped and listed. A dev or test set never loses one."""
    n_rows, is_held_out = count_rows(plan.data_dir(name)), name in plan.held_out_sets
    if not plan.is_spoken(name) and (is_held_out or not plan.base_stages):
        raise UserError(f"data/{name} has no wav.scp, and only training stages 1 and 2 can use pairs of texts")
    announce_disk(f"dumping {name}", n_rows * (BYTES_PER_ROW + _mean_audio_bytes(plan, name)), folder.parent)
    if plan.is_spoken(name):
        run_jobs(plan, "dumping.dump_parts", name, folder=folder, n_parts=count_parts(n_rows))
        join_parts(folder, count_parts(n_rows), SKIPPED)
    else:
        run_jobs(plan, "dumping.dump_texts", name, folder=folder)
    with (folder / SKIPPED).open(encoding="utf-8") as lines:
        first, n_more = next(lines, ""), sum(1 for _ in lines)
    if not len(ClipShard(folder)):
        raise UserError(f"data/{name} has no usable clip{f'; the first: {first}' if first else ''}")
    if first:
        fate = "lack audio, and are scored as they are" if is_held_out else "are too long, empty or unreadable"
        logger.warning("%s: %d of %d rows %s; see %s", name, 1 + n_more, n_rows, fate, plan.dump(name).folder / SKIPPED)


def dump_parts(plan: Plan, name: str, folder: Path, share: Share) -> None:
    rows = plan.utterances(name)
    with progress(f"dumping {name}", None) as bar:
        for number, utterances in enumerate(batched(rows, CLIPS_PER_PART)):
            if is_due(folder, number, share):
                report, archive = Report(), folder / f"audio{number or ''}.ark"
                if name in plan.held_out_sets:
                    clips = dump_audio(archive, _held_out(utterances, report))
                elif plan.is_indexed(name):
                    clips = (clip for _, clip in _usable(utterances, report, index_audio))
                else:
                    clips = dump_audio(archive, _usable(utterances, report, lambda row: row.read(on_loss=refuse_loss)))
                write_part(folder, number, clips, report)
                bar.update(len(utterances))


def _mean_audio_bytes(plan: Plan, name: str) -> float:
    seconds = []
    if plan.is_spoken(name) and not plan.is_indexed(name):
        for utterance in islice(plan.utterances(name), 0, 10 * CLIPS_TO_PROBE, 10):
            with suppress(UserError):
                seconds.append(utterance.probe_seconds())
    return 2 * SAMPLE_RATE * fmean(seconds or [0])


def _usable[Heard: (Audio, Clip)](
    utterances: Sequence[Utterance], report: Report, read: Callable[[Utterance], Heard]
) -> Iterator[tuple[Utterance, Heard]]:
    for utterance in utterances:
        try:
            if not (heard := read(utterance)).seconds:
                raise UserError(f"{utterance.id} ({utterance.audio}): the clip is empty")
        except UserError as error:
            report.notes.append(str(error))
        else:
            yield utterance, heard


def _held_out(utterances: Sequence[Utterance], report: Report) -> Iterator[tuple[Utterance, Audio]]:
    """Public test sets list empty files, which count as untranslated. An unreadable one is the user's to mend."""
    for utterance in utterances:
        losses: list[str] = []
        audio = Audio(np.zeros(0, np.float32), SAMPLE_RATE)
        if utterance.piped or not is_empty_file(utterance.audio):
            audio = utterance.read(any_length=True, on_loss=losses.append)
        if losses or not audio.seconds:
            report.notes.append(f"{utterance.id} ({utterance.audio}): {'; '.join(losses) or 'the clip is empty'}")
        yield utterance, audio


def dump_texts(plan: Plan, name: str, folder: Path) -> None:
    with (folder / SKIPPED).open("w", encoding="utf-8") as skipped:

        def usable() -> Iterator[Utterance]:
            for pair in plan.utterances(name):
                if pair.tasks:
                    yield pair
                else:
                    print(f"{pair.id}: a text is empty, or both are in one language", file=skipped)

        ClipShard.write(folder, usable())
