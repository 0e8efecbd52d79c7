"""Finding a corpus's files: in the user's folder, in an archive there, or by downloading one."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from espnet2_reina.corpora.archives import unpack
from espnet2_reina.corpora.downloading import download
from espnet2_reina.errors import UserError

DEPTH = 3
# These hold millions of files, and never another corpus.
AUDIO_FOLDERS = {"audio", "audios", "clips", "wav", "raw_audios", "unlabelled_data", "train", "dev", "test"}


@dataclass(frozen=True)
class Source:
    downloads: Path
    data: Path | None  # the user's folder, or one file

    def matches(self, pattern: str) -> Iterator[Path]:
        """Paths that end in the pattern, a few folders deep. The user's come first."""
        if self.data:
            data = self.data.absolute()
            # The user may have named a folder that is itself part of the pattern.
            for above in data.parents[: pattern.count("/") + 1]:
                yield from (path for path in sorted(above.glob(pattern)) if path.is_relative_to(data))
        for root in filter(None, (self.data, self.downloads)):
            for folder in _folders(root, DEPTH):
                yield from sorted(folder.glob(pattern))

    def find(self, pattern: str) -> Path | None:
        return next(self.matches(pattern), None)

    def file(self, url: str, pattern: str | None = None) -> Path:
        """The user's copy, or else the download. With a pattern, the download goes into its folders."""
        pattern = pattern or url.rsplit("/", 1)[1]
        return self.find(pattern) or download(url, (self.downloads / pattern).parent)

    def unpacked(self, archive: Path, pattern: str, ending: str = "", name: str | None = None) -> Path:
        """The path in the archive that ends in the pattern."""
        folder = unpack(archive, self.downloads / (name or re.sub(r"(\.tsv)?\.tar.*", "", archive.name)), ending)
        if not (found := Source(folder, None).find(pattern)):
            raise UserError(f"{archive} has no {pattern}")
        return found

    def member(self, pattern: str, url: str) -> Path:
        """A path that is there already, or else comes out of the archive at the address."""
        return self.find(pattern) or self.unpacked(self.file(url), pattern)

    def lacks(self, what: str) -> UserError:
        """For a corpus that cannot be downloaded."""
        place = f"in {self.data}" if self.data else f"in {self.downloads.absolute()}, or in a folder that --data names"
        return UserError(f"{what}, and put it {place}")


def _folders(root: Path, depth: int) -> Iterator[Path]:
    if not root.is_dir():
        return
    yield root
    if depth and os.access(root, os.R_OK):
        with os.scandir(root) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir())
        for name in names:
            if name not in AUDIO_FOLDERS and not name.startswith("."):
                yield from _folders(root / name, depth - 1)
