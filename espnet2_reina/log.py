"""The package's log, as commands and their jobs show it."""

import logging

MOST_REMEMBERED_WARNINGS = 100_000


def set_up_log() -> None:
    logger = logging.getLogger("espnet2_reina")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]
    logger.handlers[0].addFilter(_WarnOnce())
    logger.propagate = False


class _WarnOnce(logging.Filter):
    """A command may read a clip many times, and meets its damage each time."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[int] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        is_new = (key := hash(record.getMessage())) not in self._seen
        if len(self._seen) < MOST_REMEMBERED_WARNINGS:
            self._seen.add(key)
        return is_new
