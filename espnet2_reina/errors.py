"""The error that commands print as one line."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the mend."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file, a line or an utterance before the message of any UserError raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
