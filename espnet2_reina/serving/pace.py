"""Telling live audio, which must be kept up with, from a recording, whose words must not depend on the machine."""

import time

# Audio that comes faster than this, after a first burst, is a recording.
FASTEST_LIVE_RATE = 1.25
BURST_SECONDS = 1.0
BEHIND_SECONDS = 1.5
# The most audio that one hurried round takes.
BIGGEST_CHUNK_SECONDS = 10.0
HURRY_NOTICE = "the audio comes faster than this machine translates it, so it is taken in bigger chunks; none is lost"


class Pace:
    def __init__(self, live: bool | None = None) -> None:
        """With None, the times of arrival decide."""
        self._is_live = bool(live)
        self._decided = live is not None
        self._began: float | None = None
        self._seconds = 0.0

    def arrived(self, seconds: float) -> None:
        now = time.monotonic()
        self._began, self._seconds = self._began or now, self._seconds + seconds
        if not self._decided:
            self._is_live = self._seconds <= FASTEST_LIVE_RATE * (now - self._began) + BURST_SECONDS

    def held_up(self) -> None:
        """From here on, the times of arrival are the reader's own."""
        self._decided = True

    def hurries(self, waiting_seconds: float, chunk: float) -> bool:
        return self._is_live and waiting_seconds >= max(BEHIND_SECONDS, 2 * chunk)
