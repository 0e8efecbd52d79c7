"""The user's own data: manifests, Kaldi directories, or just audio."""

import logging
import math
import operator
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import batched
from pathlib import Path
from urllib.parse import quote

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.corpora.splitting import shuffled, split_off
from espnet2_reina.data.audio import MAX_SECONDS, MEDIA_SUFFIXES
from espnet2_reina.data.cutting import speech_spans
from espnet2_reina.data.kaldi import has_audio
from espnet2_reina.data.languages import language_code
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError

logger = logging.getLogger(__name__)

# The names under which a folder's sets are found.
SETS = {
    "train": ("train", "training"),
    "dev": ("dev", "valid", "validation", "val"),
    "test": ("test", "eval", "tst-common"),
}
MANIFEST_SUFFIXES = (".tsv", ".csv")
RECORDINGS_AT_ONCE = 16


class Custom(AbsCorpus):
    sets: dict[str, list[Path]] = {}  # train, dev and test, by their manifests or folders under --data
    src_lang: str | None = None  # of clips that name none
    channel: NonNegativeInt | None = None  # likewise
    # These two as well. Like longest_first, they are left out of a dump when unset.
    tgt_lang: str | None = Field(None, exclude_if=operator.not_)
    audio_track: NonNegativeInt | None = Field(None, exclude_if=lambda number: number is None)
    held_out_clips: PositiveInt = 100  # the most that a dev or test set is given when it is split off
    # For max_hours to keep. Left out of a dump when off, so that older data directories stay current.
    longest_first: bool = Field(False, exclude_if=operator.not_)
    # These come from run.sh.
    max_hours: PositiveFloat | None = None
    allow_pipes: bool = False
    nj: PositiveInt = 1

    def check(self, downloads: Path, data: Path | None) -> None:
        if data is None:
            raise UserError("name your manifest, Kaldi directory or folder of audio with --data")
        if strays := self.sets.keys() - SETS.keys():
            raise UserError(f"corpus_conf: sets has {min(strays)}, but only train, dev and test exist")

    def prepare(self, downloads: Path, data: Path | None) -> dict[str, list[Utterance]]:
        self.check(downloads, data)
        assert data is not None
        sets = {}
        for name, paths in (
            {n: [data / p for p in paths] for n, paths in self.sets.items()} or _find_sets(data)
        ).items():
            logger.info("%s is read from %s", name, ", ".join(map(str, paths)))
            clips = [clip for path in paths for clip in self._read(path)]
            if len({clip.id for clip in clips}) < len(clips):
                raise UserError(f"{' and '.join(map(str, paths))} use the same id for two clips")
            hours, clips = self.max_hours if name == "train" else None, shuffled(clips)
            if hours and self.longest_first:
                clips = sorted(clips, key=_seconds, reverse=True)
            sets[name] = list(self._cut(clips, 3600 * (hours or math.inf), is_training=name == "train"))
        if not sets.get("train"):
            raise UserError(f"{data} has no speech to train on")
        return split_off(sets, [name for name in ("test", "dev") if name not in sets], self.held_out_clips)

    def _read(self, path: Path) -> list[Utterance]:
        if path.is_dir() and not has_audio(path):
            clips = self._recordings(path, sorted(filter(_is_media, path.rglob("*"))))
        elif _is_media(path):
            clips = self._recordings(path.parent, [path])
        else:
            clips = read_manifest(path, self.src_lang, self.allow_pipes, self.tgt_lang)
        # A key of a Kaldi table ends at the first space.
        return [
            replace(
                clip.with_defaults(self.channel, self.audio_track),
                id=re.sub(r"[\s%\x00-\x1f]", lambda found: quote(found[0]), clip.id),
            )
            for clip in clips
        ]

    def _recordings(self, folder: Path, paths: list[Path]) -> list[Utterance]:
        if not paths:
            raise UserError(f"{folder} has no manifest, wav.scp or audio")
        if not self.src_lang:
            raise UserError(f"{folder} holds audio alone, so its language must be given, as in --src_lang de")
        direction = language_code(self.src_lang), language_code(self.tgt_lang or "en")
        return [Utterance(path.relative_to(folder).as_posix(), str(path), *direction) for path in paths]

    def _cut(self, clips: Sequence[Utterance], budget: float, is_training: bool) -> Iterator[Utterance]:
        """Long recordings are cut at pauses, unless they have a translation that would not fit the pieces."""

        def pieces(clip: Utterance) -> list[tuple[Utterance, float]]:
            try:
                seconds = 0.0 if clip.translation and budget == math.inf else clip.probe_seconds()
                if seconds <= MAX_SECONDS or clip.translation:
                    return [(clip, seconds if seconds <= MAX_SECONDS else 0.0)]
                spans = list(speech_spans(clip, budget))
            except UserError:
                return [(clip, 0.0)]  # stage 2 lists it, or stops if it is held out
            if not spans:
                logger.warning("%s: no speech was found", clip.audio)
                return [] if is_training else [(clip, seconds)]
            return [
                (replace(clip, id=f"{clip.id}_{number:05}", transcript="", start=start, end=end), end - start)
                for number, (start, end) in enumerate(spans)
            ]

        # Decoding and voice detection run outside Python's lock.
        with ThreadPoolExecutor(self.nj) as pool:
            for group in batched(clips, RECORDINGS_AT_ONCE if budget == math.inf else self.nj):
                for piece, seconds in (found for cut in pool.map(pieces, group) for found in cut):
                    if budget <= 0:
                        return
                    budget -= seconds
                    yield piece


def _seconds(clip: Utterance) -> float:
    try:
        return clip.probe_seconds()
    except UserError:
        return math.inf  # so that stage 2 lists it


def _is_media(path: Path) -> bool:
    # macOS leaves a ._ file beside each one that it copies.
    return path.suffix.lower() in MEDIA_SUFFIXES and not path.name.startswith(".") and path.is_file()


def _find_sets(data: Path) -> dict[str, list[Path]]:
    """Sets that the folder names; else everything is training data, of which the others are split off."""
    if not data.is_dir() or has_audio(data):
        return {"train": [data]}
    entries = sorted(path for path in data.iterdir() if not path.name.startswith("."))
    manifests = [path for path in entries if path.suffix.lower() in MANIFEST_SUFFIXES]
    for candidates in (manifests, [path for path in entries if path.is_dir()]):
        named = {name: [path for path in candidates if path.stem.lower() in SETS[name]] for name in SETS}
        if named["train"]:
            if unused := [path.name for path in candidates if not any(path in paths for paths in named.values())]:
                logger.info("not used: %s; `sets` in corpus_conf can add them", ", ".join(unused))
            return {name: paths for name, paths in named.items() if paths}
        if len(manifests) == 1:
            return {"train": manifests}
        if manifests:
            raise UserError(f"{data} has several manifests, and none is named train; give one of them as --data")
    return {"train": [data]}
