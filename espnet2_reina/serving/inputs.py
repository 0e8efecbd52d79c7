"""Audio from a file, a pipe or the microphone. A thread reads it, so none is lost while the model loads or works."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from espnet2_reina.data.audio import Audio, Readable, decode_audio
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import is_empty_file
from espnet2_reina.serving.pace import BIGGEST_CHUNK_SECONDS, HURRY_NOTICE, Pace

logger = logging.getLogger(__name__)

# Past this much waiting audio, a file or a pipe is not read until the translation catches up.
MOST_WAITING_SECONDS = 60.0
# FFmpeg would study five seconds of a pipe before it gave the first.
QUICK_START = {"analyzeduration": "200000", "max_probe_packets": "1"}


class Inbox:
    def __init__(self, pieces: Iterator[Audio], live: bool | None) -> None:
        self._pace = Pace(live)
        self._is_file = live is False
        self._waiting: deque[Audio] = deque()
        self._seconds = 0.0
        self._changed = threading.Condition()
        self._opened = self._ended = self._stopped = False
        self.error: Exception | None = None
        threading.Thread(target=self._read, args=(pieces,), daemon=True).start()

    def wait_until_open(self) -> None:
        """A wrong name is reported before a model is loaded."""
        with self._changed:
            self._changed.wait_for(lambda: self._opened or self._ended)
        if self.error and not self._opened:
            raise self.error

    def stop(self) -> None:
        """End after the audio that waits; a file, which can be read again, at once. Safe in a signal handler."""
        self._stopped = True

    def chunks(self, seconds: float) -> Iterator[tuple[Audio, bool]]:
        """Up to a chunk at a time; or, with True, all that waits, when live audio has outrun the machine."""
        has_hurried = False
        while not (self._stopped and (self._is_file or not self._waiting)):
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting or self._ended, timeout=0.1):
                    continue
                if not self._waiting:
                    return
                hurry = self._pace.hurries(self._seconds, seconds)
                taken, left = [], self._seconds - (BIGGEST_CHUNK_SECONDS if hurry else seconds)
                while self._waiting and self._seconds > left:
                    taken.append(self._waiting.popleft())
                    self._seconds -= taken[-1].seconds
                self._changed.notify_all()
            if hurry and not has_hurried:
                logger.warning(HURRY_NOTICE)
                has_hurried = True
            yield Audio(np.concatenate([piece.samples for piece in taken]), taken[0].rate), hurry

    def _read(self, pieces: Iterator[Audio]) -> None:
        try:
            for piece in pieces:
                with self._changed:
                    if self._seconds > MOST_WAITING_SECONDS:
                        self._pace.held_up()
                        self._changed.wait_for(lambda: self._seconds < MOST_WAITING_SECONDS / 2)
                    if self._stopped:
                        break
                    self._pace.arrived(piece.seconds)
                    self._waiting.append(piece)
                    self._seconds, self._opened = self._seconds + piece.seconds, True
                    self._changed.notify_all()
        except Exception as error:  # the main thread raises it, after the last words
            self.error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()


class _Pipe:
    """Gives FFmpeg what has come, without waiting to fill its buffer."""

    def __init__(self, file: Readable) -> None:
        self._file = file
        self.is_empty = True

    def read(self, size: int, /) -> bytes:
        content = self._file.read(size)
        self.is_empty = self.is_empty and not content
        return content


def open_input(path: Path, raw_rate: int | None, live: bool) -> Inbox:
    """A file, or `-` for standard input. With `raw_rate`, it holds mono int16 samples and no header."""
    return Inbox(_decoded(path, raw_rate), live or (False if path.is_file() else None))


def open_microphone(device: str) -> Inbox:
    return Inbox(_recorded(device), live=True)


def _decoded(path: Path, raw_rate: int | None) -> Iterator[Audio]:
    def warn(seconds: float) -> None:
        logger.warning("skipped damaged audio at %.1f s", seconds)

    pipe = _Pipe(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)) if str(path) == "-" else None
    options = ({} if path.is_file() else QUICK_START) | ({"sample_rate": str(raw_rate)} if raw_rate else {})
    with located("standard input" if pipe else path):
        try:
            yield from decode_audio(
                pipe or path, container_format="s16le" if raw_rate else None, options=options, on_damage=warn
            )
        except UserError as error:
            if pipe.is_empty if pipe else is_empty_file(path):
                return
            hint = "; samples with no header need --raw-rate, and an MP4 must be given as a file" * bool(pipe)
            raise UserError(f"{error}{hint}") from None


def _recorded(name: str) -> Iterator[Audio]:
    try:
        import sounddevice
    except OSError:
        raise UserError("the microphone needs PortAudio; install it, as in `apt install libportaudio2`") from None

    device = int(name) if name.isdigit() else name or None
    blocks: SimpleQueue[np.ndarray | None] = SimpleQueue()

    def keep(block: np.ndarray, n_frames: int, times: object, status: sounddevice.CallbackFlags) -> None:
        if status.input_overflow:
            logger.warning("the sound system lost some of the microphone's audio")
        blocks.put(block[:, 0].copy())

    try:
        rate = int(sounddevice.query_devices(device, "input")["default_samplerate"])
        with sounddevice.InputStream(
            rate, rate // 10, device, 1, "float32", "high", callback=keep, finished_callback=lambda: blocks.put(None)
        ):
            while (block := blocks.get()) is not None:
                yield Audio(block, rate)
    except (sounddevice.PortAudioError, ValueError) as error:
        raise UserError(f"cannot open the microphone ({error}); `python -m sounddevice` lists them") from None
    raise UserError("the microphone has stopped")
