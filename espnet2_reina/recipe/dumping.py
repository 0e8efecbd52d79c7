"""Stage 2: from data directories to archives and indexed shards."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

from espnet2_reina.data.audio import Audio
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.kaldi import count_rows, read_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.progress import progress
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.parts import CLIPS_PER_PART, Report, count_parts, is_due, join_parts, write_part
from espnet2_reina.recipe.plan import Plan

logger = logging.getLogger(__name__)

SKIPPED = "skipped.txt"


def dump_set(plan: Plan, name: str, folder: Path) -> None:
    """Unusable training rows are skipped and listed. A dev or test set never loses one."""
    if plan.is_spoken(name):
        n_parts = count_parts(count_rows(plan.data_dir(name)))
        run_jobs(plan, "dumping.dump_parts", name, folder=folder, n_parts=n_parts)
        join_parts(folder, n_parts, SKIPPED)
    elif name in plan.held_out_sets or not plan.base_stages:
        raise UserError(f"data/{name} has no wav.scp, and only training stages 1 and 2 can use pairs of texts")
    else:
        run_jobs(plan, "dumping.dump_texts", name, folder=folder)
    with (folder / SKIPPED).open(encoding="utf-8") as lines:
        first, n_more = next(lines, ""), sum(1 for _ in lines)
    if not len(ClipShard(folder)):
        raise UserError(f"data/{name} has no usable clip{f'; the first: {first}' if first else ''}")
    if first:
        logger.info("%s: %d rows are too long, empty or unreadable; %s lists them", name, 1 + n_more, SKIPPED)


def dump_parts(plan: Plan, name: str, folder: Path, share: Share) -> None:
    def decoded(utterances: Sequence[Utterance], report: Report) -> Iterator[tuple[Utterance, Audio]]:
        for utterance in utterances:
            bar.update()
            try:
                if not len((audio := utterance.read()).samples):
                    raise UserError(f"{utterance.id} ({utterance.audio}): the clip is empty")
            except UserError as error:
                if name in plan.held_out_sets:
                    raise
                report.notes.append(str(error))
            else:
                yield utterance, audio

    rows = read_data_dir(plan.data_dir(name), allow_pipes=plan.options.allow_pipes)
    with progress(f"dumping {name}", None) as bar:
        for number, utterances in enumerate(batched(rows, CLIPS_PER_PART)):
            if is_due(folder, number, share):
                report, archive = Report(), folder / f"audio{number or ''}.ark"
                write_part(folder, number, dump_audio(archive, decoded(utterances, report)), report)


def dump_texts(plan: Plan, name: str, folder: Path) -> None:
    with (folder / SKIPPED).open("w", encoding="utf-8") as skipped:

        def usable() -> Iterator[Utterance]:
            for pair in read_data_dir(plan.data_dir(name)):
                if pair.tasks:
                    yield pair
                else:
                    print(f"{pair.id}: a text is empty, or both are in one language", file=skipped)

        ClipShard.write(folder, usable())
