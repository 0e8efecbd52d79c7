"""Asterisk's core sounds: telephone prompts with the same names in each language, so English gives references."""

import gzip
import hashlib
import logging
import re
import shutil
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import Field

from espnet2_reina.corpora.archives import unpack
from espnet2_reina.corpora.base import AbsCorpus
from espnet2_reina.corpora.downloading import download
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.files import decode_text, numbered_lines, tidy

logger = logging.getLogger(__name__)

DEBIAN = "https://deb.debian.org/debian/pool/main/a/asterisk-core-sounds/asterisk-core-sounds-{}_1.6.1-1_all.deb"
UPSTREAM = "https://downloads.asterisk.org/pub/telephony/sounds/releases/asterisk-core-sounds-{}-g722-1.6.1.tar.gz"
DEBIAN_SHA256 = {
    "en": "973e797d28e37fa6ca3c0a9d6fa717e77cf1268ae916bf09fd3503113cdffa50",
    "es": "9afdab7f559f036649fb406e625899306ca1004df8ebe39c30bfbd5912d66f74",
    "es-g722": "e4e3b4281057d3b81b779298fd6be705f57411513955c518eed1bcaabbd615b8",
    "fr": "04c82c78c570c43a7136cbc5e2488d0c470b775468dff9fbce4a131b18cf1056",
    "fr-g722": "7add61d5e42279ecff1bbdf842a5a946ac3644fac9a0fe44384731aa7270c8e0",
    "it": "3884d9457e12f21caa018c18f0d587df5d53ebea14b673d8453a134c5941ab3b",
    "it-g722": "46b4cf7afc508a5fcfc051b7ea233251c0d195dd4ef83cc4b7facb4c6429b016",
    "ru": "28a61616bb0cd3345a7ea532dec4df9f071e5d0fa9f8c1a563ea9669002f39ab",
    "ru-g722": "673b4238a6b8269960f055d868c6a11083f7a0d00979167cb01554046b48ed9b",
}
G722_BYTES_PER_SECOND = 8000
# Tones and remarks, which no one speaks.
NOTE = re.compile(r"\[.*?\]|\(.*?\)|<.*?>")
# Prompts whose English shares this much of its words are one family.
FAMILY_OVERLAP = 0.6


class Asterisk(AbsCorpus):
    languages: list[Literal["es", "fr", "it", "ru"]] = Field(["fr", "es"], min_length=1)
    dev_clips: int = Field(60, ge=1)
    test_clips: int = Field(80, ge=1)
    held_out_seconds: tuple[float, float] = (2.0, 12.0)  # families with a clip outside this go to training

    def prepare(self, downloads: Path, data: Path | None) -> dict[str, list[Utterance]]:
        folder = self._unpacked(downloads, data)
        english = read_prompts(_transcript(folder, "en"))
        clips: dict[str, list[Utterance]] = {name: [] for name in english}
        for language in dict.fromkeys(self.languages):
            transcript = _transcript(folder, language)
            prompts = read_prompts(transcript)
            audio = _audio_files(folder, language, transcript)
            spoken = [name for name in audio if english.get(name, True) and prompts.get(name, True)]
            logger.info(
                "%s: %d prompts; %d more are tones or have no text",
                language,
                len(spoken),
                len(audio) - len(spoken),
            )
            for name in spoken:
                clips.setdefault(name, []).append(
                    Utterance(
                        id=f"{language}-{re.sub(r'[/\s]', '_', name)}",
                        audio=str(audio[name]),
                        src_lang=language,
                        transcript=prompts.get(name, ""),
                        translation=english.get(name, ""),
                        speaker=language,
                    )
                )
        texts = {name: english.get(name, "") for name in clips}
        return self._split([clip for name in family for clip in clips[name]] for family in families(texts))

    def _split(self, clips_by_family: Iterable[list[Utterance]]) -> dict[str, list[Utterance]]:
        sets: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": []}
        shortest, longest = self.held_out_seconds
        sizes = {"test": self.test_clips, "dev": self.dev_clips}
        for family in clips_by_family:
            seconds = [Path(clip.audio).stat().st_size / G722_BYTES_PER_SECOND for clip in family]
            suits = all(clip.translation for clip in family) and all(shortest <= s <= longest for s in seconds)
            with_room = [name for name in sizes if suits and len(sets[name]) + len(family) <= sizes[name]]
            # The emptier set goes first, so that both get families of every size.
            sets[min(with_room, key=lambda name: len(sets[name]) / sizes[name], default="train")] += family
        return sets

    def _unpacked(self, downloads: Path, data: Path | None) -> Path:
        """The folder to read: the user's own, unless it holds archives."""
        if data is None:
            archives = [path for language in ("en", *self.languages) for path in _fetch(language, downloads)]
        else:
            archives = [path for end in ("deb", "tar.gz") for path in data.glob(f"asterisk-core-sounds-*.{end}")]
            if not archives:
                return data
        folder = downloads / "unpacked"
        for other in {*folder.glob("[!.]*")} - {folder / archive.stem for archive in archives}:
            shutil.rmtree(other)
        for archive in archives:
            unpack(archive, folder / archive.stem)
        return folder


def read_prompts(path: Path) -> dict[str, str]:
    """The `name: text` lines. A prompt that is only a tone gets no text."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    prompts = {}
    for _, line in numbered_lines(decode_text(content, path)):
        name, colon, text = line.partition(":")
        if colon and not line.lstrip().startswith(";"):
            prompts[name.strip()] = tidy(NOTE.sub(" ", text))
    return prompts


def families(english: dict[str, str]) -> list[list[str]]:
    """Group prompts that say nearly the same, in an order that looks random but depends on the names alone."""
    from scipy.cluster.hierarchy import DisjointSet

    words = {name: set(re.findall(r"\w+", text.lower())) for name, text in english.items()}
    groups = DisjointSet(english)
    for one, other in combinations(english, 2):
        shared = words[one] & words[other]
        if shared and len(shared) >= FAMILY_OVERLAP * len(words[one] | words[other]):
            groups.merge(one, other)
    return sorted(map(sorted, groups.subsets()), key=lambda family: hashlib.sha256(family[0].encode()).digest())


def _fetch(language: str, downloads: Path) -> list[Path]:
    """Debian's packages first: their checksums are known."""
    packages = [name for name in (language, f"{language}-g722") if name in DEBIAN_SHA256]
    try:
        return [download(DEBIAN.format(name), downloads, DEBIAN_SHA256[name]) for name in packages]
    except UserError as from_debian:
        try:
            return [download(UPSTREAM.format(language), downloads)]
        except UserError as from_upstream:
            raise UserError(f"{from_debian}; {from_upstream}; pass a folder with the files as --data") from None


def _transcript(folder: Path, language: str) -> Path:
    found = [path for end in ("txt", "txt.gz") for path in sorted(folder.rglob(f"core-sounds-{language}.{end}"))]
    if not found:
        raise UserError(f"{folder} has no core-sounds-{language}.txt; add the Asterisk sounds for {language}")
    return found[0]


def _audio_files(folder: Path, language: str, transcript: Path) -> dict[str, Path]:
    """Debian keeps the audio under asterisk/sounds, and upstream beside the transcript."""
    for root in (*sorted(folder.rglob(f"sounds/{language}_*")), transcript.parent):
        if paths := sorted(root.rglob("*.g722")):
            return {path.relative_to(root).as_posix().removesuffix(".g722"): path for path in paths}
    raise UserError(f"{folder} has no .g722 audio for {language}; add asterisk-core-sounds-{language}-g722")
