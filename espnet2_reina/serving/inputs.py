"""Audio from a file, a pipe or the microphone. A thread reads it, so none is lost while the model loads or works."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from espnet2_reina.data.audio import Audio, decode_audio
from espnet2_reina.data.wav import Pipe, Readable
from espnet2_reina.errors import UserError, located
from espnet2_reina.files import is_empty_file
from espnet2_reina.serving.pace import BIGGEST_CHUNK_SECONDS, HURRY_NOTICE, Pace

logger = logging.getLogger(__name__)

# Past this much waiting audio, a file or a pipe is not read until the translation catches up.
MOST_WAITING_SECONDS = 60.0

type Decode = Callable[..., Iterator[Audio]]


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


def open_input(path: Path, raw_rate: int | None, channel: int | None, audio_track: int | None, live: bool) -> Inbox:
    """A file, or `-` for standard input. With `raw_rate`, it holds mono int16 samples and no header."""
    decode = partial(decode_audio, channel=channel, track_number=audio_track, raw_rate=raw_rate)
    if str(path) == "-" or path.is_fifo() or path.is_char_device() or path.is_socket():
        return Inbox(_from_pipe(path, decode), live or None)
    return Inbox(_from_file(path, decode), live)


def open_microphone(device: str) -> Inbox:
    return Inbox(_recorded(device), live=True)


def _from_file(path: Path, decode: Decode) -> Iterator[Audio]:
    if not is_empty_file(path):
        with located(path):
            yield from decode(path)


def _from_pipe(path: Path, decode: Decode) -> Iterator[Audio]:
    name = "standard input" if str(path) == "-" else path
    with _unbuffered(path) as file:
        pipe, has_begun = Pipe(file), False
        try:
            for piece in decode(pipe, name=name):
                has_begun = has_begun or bool(piece.seconds)
                yield piece
        except UserError as error:
            hint = "; samples with no header need --raw-rate, and some kinds, such as MP4, must be given as a file"
            if pipe.n_bytes:
                raise UserError(f"{name}: {error}{'' if has_begun else hint}") from None


def _unbuffered(path: Path) -> AbstractContextManager[Readable]:
    """FFmpeg must get what has come, without waiting for a buffer to fill."""
    if str(path) == "-":
        return nullcontext(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
    return path.open("rb", buffering=0)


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
