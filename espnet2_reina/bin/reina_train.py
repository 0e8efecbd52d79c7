"""Run a training stage, with the options of ESPnet's own training commands."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.config import read_yaml
from espnet2_reina.tasks.reina import ReinaTask


def get_parser() -> argparse.ArgumentParser:
    return ReinaTask.get_parser()


def main(cmd: Sequence[str] | None = None) -> None:
    with one_line_errors("reina_train"):
        # ESPnet reads the config itself, and lets a key be given twice.
        finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        finder.add_argument("--config", type=Path)
        if config := finder.parse_known_args(cmd)[0].config:
            read_yaml(config)
        ReinaTask.main(cmd=cmd)


if __name__ == "__main__":
    main()
