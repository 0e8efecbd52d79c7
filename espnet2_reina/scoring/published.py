"""Other papers' figures, to stand beside ours on the same test sets."""

from pathlib import Path

from espnet2_reina.config import Config, read_yaml

FILE = Path(__file__).with_name("published.yaml")


class Table(Config):
    title: str
    bounds: dict[str, tuple[float, float]]  # by direction, in seconds of AL
    scores: dict[str, dict[str, float]]  # NoSE by system and direction


class Published(Config):
    normalise: bool  # whether the corpus's references are normalised
    tables: list[Table]
    curves: dict[str, dict[str, list[tuple[float, float]]]]  # (AL in seconds, BLEU) by direction and system


def published_results(corpus: str | None) -> Published | None:
    return Published.parse(read_yaml(FILE)[corpus]) if corpus else None
