"""Run a training stage, with the options of ESPnet's own training commands."""

import argparse
from collections.abc import Sequence

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.tasks.reina import ReinaTask


def get_parser() -> argparse.ArgumentParser:
    return ReinaTask.get_parser()


def main(cmd: Sequence[str] | None = None) -> None:
    with one_line_errors("reina_train"):
        ReinaTask.main(cmd=cmd)


if __name__ == "__main__":
    main()
