"""Stages 1 and 2: from a corpus to data directories, and from those to archives."""

import logging
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, count
from pathlib import Path

from espnet2_reina.corpora import corpus_class
from espnet2_reina.data.audio import Audio
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import write_text
from espnet2_reina.progress import progress
from espnet2_reina.recipe.plan import DOWNLOADS, Plan

logger = logging.getLogger(__name__)

CLIPS_PER_JOB = 16


def prepare_data(plan: Plan, data: Path) -> list[str]:
    corpus = corpus_class(plan.config.corpus).parse(plan.config.corpus_conf)
    sets = corpus.prepare(DOWNLOADS, plan.options.data)
    for name, utterances in sets.items():
        partial = data / f".{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        write_data_dir(partial, utterances)
        _back_up(data / name, partial)
        partial.rename(data / name)
        logger.info("%s: %d clips", data / name, len(utterances))
    # If the unpacked audio is deleted, the stage is to be run again.
    return [*sets, *(str(Path(utterances[0].audio).absolute()) for utterances in sets.values() if utterances)]


def _back_up(old: Path, new: Path) -> None:
    """Users edit data directories, so one that differs from its successor is kept."""
    if not old.exists():
        return
    before, after = ({path.name: path.is_file() and path.read_bytes() for path in f.iterdir()} for f in (old, new))
    if before == after:
        shutil.rmtree(old)
        return
    backup = next(path for n in count(1) if not (path := old.parent / ".backup" / f"{old.name}.{n}").exists())
    backup.parent.mkdir(exist_ok=True)
    old.rename(backup)
    logger.info("the earlier %s is kept as %s", old, backup)


def dump_set(plan: Plan, name: str, folder: Path) -> None:
    """Unusable training clips are skipped and listed. A dev or test set never loses one."""
    utterances = plan.utterances(name)
    skipped: list[str] = []

    def read(utterance: Utterance) -> Audio | UserError:
        try:
            audio = utterance.read()
        except UserError as error:
            return error
        return audio if len(audio.samples) else UserError(f"{utterance.id} ({utterance.audio}): the clip is empty")

    def decoded() -> Iterator[tuple[Utterance, Audio]]:
        with ThreadPoolExecutor(plan.options.nj) as pool, progress(f"dumping {name}", len(utterances)) as bar:
            for group in batched(utterances, CLIPS_PER_JOB * plan.options.nj):
                for utterance, audio in zip(group, pool.map(read, group), strict=True):
                    if isinstance(audio, Audio):
                        yield utterance, audio
                    elif name in plan.held_out_sets:
                        raise audio
                    else:
                        skipped.append(f"{audio}\n")
                bar.update(len(group))

    if not ClipShard.write(folder, dump_audio(folder, decoded())):
        raise UserError(f"data/{name} has no usable clip{f'; the first: {skipped[0]}' if skipped else ''}")
    write_text(folder / "skipped.txt", "".join(skipped))
    if skipped:
        logger.info("%s: %d clips are too long, empty or unreadable; skipped.txt lists them", name, len(skipped))
