"""What a corpus reader is."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from espnet2_reina.config import Config
from espnet2_reina.data.utterance import Utterance


class AbsCorpus(Config):
    """Its fields are the keys of a recipe's `corpus_conf`."""

    @abstractmethod
    def prepare(self, downloads: Path, data: Path | None) -> Mapping[str, Iterable[Utterance]]:
        """The sets by name, read from the user's `data` folder, or else fetched into `downloads`.

        Each set is read once, so a large one can be a generator.
        """

    def set_names(self) -> list[str]:
        """Those of `prepare`, if they are known beforehand. Its sets must then be generators that do the work.

        A recipe can then name sets by patterns, prepares only those that it uses, and shares them between jobs.
        """
        return []

    def check(self, downloads: Path, data: Path | None) -> None:
        """Say at once what the user must get by hand, before anything is downloaded."""

    def disk_gb(self) -> float:
        """About what its downloads take, packed and unpacked."""
        return 0.0

    def word_ends(self, utterance: Utterance) -> list[float]:
        """When each word of the transcript ends, in seconds, if the corpus knows."""
        return []
