"""How the commands talk to their user."""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from espnet2_reina.errors import UserError


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Thresholds are often negative, and argparse would take the list -1,-2 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see --help\n")


def set_up_output() -> None:
    """Results in UTF-8 whatever the locale, and the package's log on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    logger = logging.getLogger("espnet2_reina")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]
    logger.propagate = False


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # The reader has left; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, OSError) as error:
        sys.exit(f"{program}: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        sys.exit(130)
