"""One client's side of simulstream's protocol, with no socket in it."""

import asyncio
import json
import logging
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from espnet2_reina.config import Config
from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.errors import UserError
from espnet2_reina.serving.formats import as_record
from espnet2_reina.serving.limits import MEGABYTE, Limits
from espnet2_reina.serving.pace import BIGGEST_CHUNK_SECONDS, HURRY_NOTICE, Pace
from espnet2_reina.streaming.state import StreamState, joined
from espnet2_reina.streaming.stream import Stream, checked_rate
from espnet2_reina.streaming.translator import StreamingTranslator

logger = logging.getLogger(__name__)

PCM = np.dtype("<i2")
# What else counts in a client's queue: streams that wait their turn, and replies that it has not read.
BYTES_PER_STREAM, BYTES_PER_REPLY = 2**15, 2**8


class Overloaded(UserError):
    """The client did nothing wrong, and may try again later."""


class ShuttingDown(Exception):
    """The server is going away."""


class ClientSettings(Config):
    """Other keys, such as simulstream's `metrics_metadata`, mean nothing here."""

    model_config = ConfigDict(extra="ignore")

    sample_rate: float = SAMPLE_RATE
    source_lang: str | None = Field(default=None, max_length=64)
    target_lang: str | None = Field(default=None, max_length=64)
    latency: float | None = None
    prompt: str | None = Field(default=None, max_length=4000)
    live: bool | None = None


@dataclass
class _Job:
    """One of the streams that a client sends in turn."""

    settings: ClientSettings
    stream: Stream
    pace: Pace
    waiting: bytearray = field(default_factory=bytearray)
    began: bool = False
    ended: bool = False
    is_cut: bool = False  # the server ended it, not the client
    has_hurried: bool = False
    reported: float = 0.0  # seconds

    def seconds(self, n_bytes: int) -> float:
        return n_bytes / PCM.itemsize / self.settings.sample_rate


class Session:
    """Messages come in by `receive`, and go out by `outbox`. The batcher calls `feed` and `report` in turn."""

    def __init__(self, translator: StreamingTranslator, options: Mapping[str, Any], limits: Limits) -> None:
        self._translator = translator
        self._options = options
        self._limits = limits
        self._jobs = deque([self._job(ClientSettings())])
        self._busy = False
        self._active_at = time.monotonic()
        self._farewell: Exception | None = None
        self.outbox: asyncio.Queue[dict[str, Any] | Exception] = asyncio.Queue()

    def receive(self, message: str | bytes) -> None:
        """Raises UserError where going on would give a wrong translation."""
        if self._farewell or not message:
            return
        job, self._active_at = self._jobs[-1], time.monotonic()
        if isinstance(message, bytes):
            job.waiting += message
            job.began = True
            job.pace.arrived(job.seconds(len(message)))
        else:
            self._control(message)
        queued = sum(len(job.waiting) + BYTES_PER_STREAM for job in self._jobs) - BYTES_PER_STREAM
        if queued + BYTES_PER_REPLY * self.outbox.qsize() > self._limits.max_queue_mb * MEGABYTE:
            raise Overloaded(f"more than {self._limits.max_queue_mb:g} MB of audio is queued; send it more slowly")

    @property
    def is_over(self) -> bool:
        """All is said, and only the connection is left to close."""
        return self._farewell is not None and len(self._jobs) == 1

    def idle_seconds(self) -> float:
        """Since the client last sent anything, or had anything translated."""
        return time.monotonic() - self._active_at

    def end(self, farewell: Exception) -> None:
        """Take no more audio, translate what has come, and then close for this reason."""
        if self._farewell:
            return
        self._farewell = farewell
        if (job := self._jobs[-1]).began:
            job.ended = job.is_cut = True
            self._jobs.append(self._job(ClientSettings()))
        self._close_if_done()

    def drop_waiting_audio(self) -> None:
        """For an `end` that takes too long. What the model has begun is still finished."""
        if seconds := sum(job.seconds(len(job.waiting)) for job in self._jobs):
            notice = f"the last {seconds:.1f} s of audio were not translated"
            self.outbox.put_nowait({"new": "", "deleted": "", "notice": notice})
        for job in self._jobs:
            job.is_cut = job.is_cut or bool(job.waiting)
            job.waiting.clear()

    def feed(self) -> StreamState | None:
        """Hand the stream its next audio. Returns it, if the engine may have work on it."""
        job = self._jobs[0]
        state, chunk = job.stream.state, job.stream.engine.settings.chunk
        if state.ended or state.tape.end - state.heard >= state.tape.n_samples(chunk) + 1:
            return state
        hurry = job.pace.hurries(job.seconds(len(job.waiting)), chunk)
        if hurry and not job.has_hurried:
            job.has_hurried = True
            logger.warning(HURRY_NOTICE)
            self.outbox.put_nowait({"new": "", "deleted": "", "notice": HURRY_NOTICE})
        # A frame may end inside a sample, whose first byte then waits for the next frame.
        most = round((BIGGEST_CHUNK_SECONDS if hurry else chunk) * job.settings.sample_rate)
        if n_bytes := min(len(job.waiting) // PCM.itemsize, most) * PCM.itemsize:
            job.stream.add(np.frombuffer(job.waiting[:n_bytes], PCM), int(job.settings.sample_rate), hurry)
            del job.waiting[:n_bytes]
        state.ended = job.ended and len(job.waiting) < PCM.itemsize
        return state if n_bytes or state.ended or self._busy else None

    def report(self, state: StreamState, busy: bool) -> None:
        """After the engine's step. `busy` says that it ran a round, and may have more."""
        job, self._busy, self._active_at = self._jobs[0], busy, time.monotonic()
        words, heard, done = job.stream.take_words(), state.seconds_heard, state.ended and not busy
        if words or heard > job.reported or done:
            job.reported = heard
            ours = {"words": list(map(as_record, words)), "heard": heard, "source_lang": job.stream.source_lang}
            self.outbox.put_nowait({"new": joined(words), "deleted": "", **ours})
        if done:
            if not job.is_cut:
                self.outbox.put_nowait({"end_of_processing": True})
            self._jobs.popleft()
            self._busy = True  # the next stream may be waiting
            self._close_if_done()

    def _close_if_done(self) -> None:
        if self._farewell and self.is_over:
            self.outbox.put_nowait(self._farewell)

    def _control(self, message: str) -> None:
        try:
            values = json.loads(message)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            self.outbox.put_nowait({"error": "a text frame must be a JSON object; this one was skipped"})
            return
        job = self._jobs[-1]
        settings = ClientSettings.parse(job.settings.model_dump() | values)
        if settings != job.settings and job.began:
            self.outbox.put_nowait({"error": "a stream keeps its settings; send end_of_stream, and start another"})
        elif settings != job.settings:
            self._jobs[-1] = self._job(settings)
        if values.get("end_of_stream", False) is not False:
            self._jobs[-1].ended = True
            self._jobs.append(self._job(ClientSettings()))

    def _job(self, settings: ClientSettings) -> _Job:
        checked_rate(settings.sample_rate)
        chosen = settings.model_dump(exclude={"sample_rate", "live"}, exclude_none=True)
        if settings.latency is not None:
            chosen["threshold"] = None
        return _Job(settings, self._translator.stream(**{**self._options, **chosen}), Pace(settings.live))
