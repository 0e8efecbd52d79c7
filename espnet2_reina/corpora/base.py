"""What a corpus reader is."""

from abc import abstractmethod
from pathlib import Path

from espnet2_reina.config import Config
from espnet2_reina.data.utterance import Utterance


class AbsCorpus(Config):
    """Its fields are the keys of a recipe's `corpus_conf`."""

    @abstractmethod
    def prepare(self, downloads: Path, data: Path | None) -> dict[str, list[Utterance]]:
        """The sets by name, read from the user's `data` folder, or else fetched into `downloads`."""
