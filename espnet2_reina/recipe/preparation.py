"""Stage 1: from a corpus to data directories."""

import filecmp
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from espnet2_reina.data.kaldi import first_audio, write_data_dir
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.disk import GIGABYTE, announce_disk
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing_folder, set_aside
from espnet2_reina.recipe.jobs import Share, run_jobs
from espnet2_reina.recipe.plan import DOWNLOADS, Plan
from espnet2_reina.recipe.sources import NamedCorpus

logger = logging.getLogger(__name__)


def prepare_data(plan: Plan, data: Path) -> list[str]:
    _check_sources(plan)
    if gigabytes := sum(source.corpus.disk_gb() for source in plan.corpora):
        announce_disk("stage 1, if it has to download everything,", gigabytes * GIGABYTE, DOWNLOADS)
    run_jobs(plan, "preparation.prepare_known", folder=data, n_parts=len(plan.sets_to_prepare), here=True)
    names = list(plan.sets_to_prepare)
    for source in (source for source in plan.corpora if not source.set_names()):
        for own, utterances in source.corpus.prepare(DOWNLOADS, source.data).items():
            # Only the sets that are known beforehand are joined.
            names.append(name := f"{source.label}_{own}" if source.label else own)
            _write_set(data / name, utterances)
    # If the unpacked audio is deleted, the stage is to be run again.
    return [*names, *filter(_is_file, (first_audio(data / name) for name in names))]


def prepare_known(plan: Plan, data: Path, share: Share) -> None:
    for name in plan.sets_to_prepare[share.number :: share.count]:
        _write_set(data / name, (clip for source in plan.corpora for clip in _part_of(name, source)))


def _check_sources(plan: Plan) -> None:
    """One message has all that the user must get."""
    missing = []
    for source in plan.corpora:
        try:
            source.corpus.check(DOWNLOADS, source.data)
        except UserError as error:
            missing.append(str(error))
    if missing:
        raise UserError(". ".join(dict.fromkeys(missing)))


def _part_of(name: str, source: NamedCorpus) -> Iterator[Utterance]:
    for own in (own for own in source.corpus.set_names() if source.set_name(own) == name):
        for clip in source.corpus.prepare(DOWNLOADS, source.data)[own]:
            yield replace(clip, id=f"{source.label}_{clip.id}") if source.label and own == name else clip


def _is_file(entry: str) -> bool:
    return not entry.endswith("|") and Path(entry).is_file()


def _write_set(folder: Path, utterances: Iterable[Utterance]) -> None:
    """Users edit data directories, so one that differs from its successor is kept."""
    with replacing_folder(folder) as partial:
        n_rows = write_data_dir(partial, utterances)
        if folder.exists() and not _are_alike(folder, partial):
            set_aside(folder)
    logger.info("%s: %d rows", folder, n_rows)


def _are_alike(old: Path, new: Path) -> bool:
    names = sorted({path.name for folder in (old, new) for path in folder.iterdir()})
    return filecmp.cmpfiles(old, new, names, shallow=False)[0] == names
