"""How the commands talk to their user."""

import argparse
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from espnet2_reina.errors import DISK_FULL, UserError
from espnet2_reina.log import set_up_log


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
    set_up_log()


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # The reader has left; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not (message := _users_mistake(error)):
            raise
        sys.exit(f"{program}: {' '.join(message.splitlines())}")


def _users_mistake(error: Exception) -> str | None:
    """None for a fault of ours, which deserves its traceback."""
    # Libraries meet a full disk, and then fail in words of their own.
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.errno in DISK_FULL:
            place = f" while writing {cause.filename}" if cause.filename else ""
            return f"{cause.strerror}{place}; free some space, and run this again"
        cause = cause.__context__
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return f"{error.object.strip()[-200:]!a} has bytes that are not UTF-8; rename the file, or retype the text"
    return str(error) if isinstance(error, UserError | OSError) else None
