"""Stage 1: from a corpus to data directories."""

import filecmp
import logging
import shutil
from itertools import count
from pathlib import Path

from espnet2_reina.corpora import corpus_class
from espnet2_reina.data.kaldi import first_audio, write_data_dir
from espnet2_reina.recipe.plan import DOWNLOADS, Plan

logger = logging.getLogger(__name__)


def prepare_data(plan: Plan, data: Path) -> list[str]:
    corpus = corpus_class(plan.config.corpus).parse(plan.config.corpus_conf)
    made: list[str] = []
    for name, utterances in corpus.prepare(DOWNLOADS, plan.options.data).items():
        partial = data / f".{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        n_rows = write_data_dir(partial, utterances)
        _back_up(data / name, partial)
        partial.rename(data / name)
        logger.info("%s: %d rows", data / name, n_rows)
        # If the unpacked audio is deleted, the stage is to be run again.
        made += filter(None, [name, first_audio(data / name)])
    return made


def _back_up(old: Path, new: Path) -> None:
    """Users edit data directories, so one that differs from its successor is kept."""
    if not old.exists():
        return
    names = sorted({path.name for folder in (old, new) for path in folder.iterdir()})
    if filecmp.cmpfiles(old, new, names, shallow=False)[0] == names:
        shutil.rmtree(old)
        return
    backup = next(path for n in count(1) if not (path := old.parent / ".backup" / f"{old.name}.{n}").exists())
    backup.parent.mkdir(exist_ok=True)
    old.rename(backup)
    logger.info("the earlier %s is kept as %s", old, backup)
