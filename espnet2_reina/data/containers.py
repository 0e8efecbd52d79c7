"""A media file's audio track: choosing it, its length, seeking in it, and the frames that can be decoded."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import pairwise

import av
from av.container import InputContainer
from av.stream import Disposition

from espnet2_reina.data import bare_frames, ogg, wav
from espnet2_reina.data.clock import LONGEST_GAP_SECONDS, RESTART_SECONDS
from espnet2_reina.errors import UserError
from espnet2_reina.files import FileName, file_state, is_empty_file

logger = logging.getLogger(__name__)

# FFmpeg would study five seconds of a pipe before it gave the first.
QUICK_START = {"analyzeduration": "200000", "max_probe_packets": "1"}
# Headers and lists of segments often miss the true length by a little.
LENGTH_TOLERANCE_SECONDS = 0.5
AVI_PLACEHOLDER_FRAMES = 1 << 30

type Source = FileName | BytesIO | wav.Pipe


class AudioTrack:
    """Times are seconds on the file's clock, which starts with its earliest track."""

    def __init__(self, source: Source, container: InputContainer, number: int, chunk: wav.DataChunk | None) -> None:
        self._source, self._container, self._number, self._chunk = source, container, number, chunk
        self.stream = container.streams.audio[number]
        self._origin = (container.start_time or 0) / av.time_base
        self.is_broadcast = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self.is_wav = container.format.name == "wav"
        self._is_bare = container.format.name in bare_frames.FORMATS
        self._bit_rate = self.stream.codec_context.bit_rate
        self.reached = 0.0  # the latest timestamp of any track, as the file writes it

    def seconds(self) -> float | None:
        """Where the header puts the track's end, unless that may be far off."""
        stream, container = self.stream, self._container
        if self.is_broadcast and not self._has_steady_clock:
            return None
        if self._chunk and self._chunk.is_too_short and self._bit_rate and container.size:
            return 8 * (container.size - self._chunk.start) / self._bit_rate
        if stream.duration and stream.time_base:
            start = float(stream.start_time * stream.time_base) - self._origin if stream.start_time else 0.0
            return start + float(stream.duration * stream.time_base)
        return container.duration and container.duration / av.time_base

    def stated_seconds(self) -> float | None:
        """The length of the file as it was written, if it states one."""
        container = self._container
        if chunk := self._source.chunk if isinstance(self._source, wav.Pipe) else self._chunk:
            return self._bit_rate and 8 * chunk.size / self._bit_rate
        if container.duration_estimation_method != "stream" or container.format.name == "ogg":
            return None
        lengths = []
        for stream in (*container.streams.audio, *container.streams.video):
            # FFmpeg shortens the duration of an AVI file that is cut.
            ticks = stream.frames % AVI_PLACEHOLDER_FRAMES if container.format.name == "avi" else stream.duration
            if ticks and stream.time_base and not stream.disposition & Disposition.attached_pic:
                lengths.append(float(ticks * stream.time_base))
        return max(lengths, default=None) or (container.duration and container.duration / av.time_base)

    def seek(self, seconds: float) -> bool:
        """Go to a point before the time. Returns False, and stays at the start, if timestamps cannot find it."""
        if not self._has_steady_clock or seconds > (self.seconds() or 0):
            return False
        assert self.stream.time_base is not None
        try:
            self._container.seek(int((self._origin + seconds) / self.stream.time_base), stream=self.stream)
        except av.FFmpegError:  # as for a time before the track's first packet
            return False
        return True

    def frames(self, on_damage: Callable[[float], None]) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame with its time. What cannot be decoded is skipped."""
        time, offset, is_first = 0.0, 0, True
        byte_clock = bare_frames.ByteClock(self._bit_rate) if self._is_bare and self._bit_rate else None
        try:
            for packet in self._packets():
                offset = packet.pos or offset
                try:
                    frames = self.stream.decode(packet)
                except av.FFmpegError:
                    on_damage(time)
                    if byte_clock:
                        byte_clock.failed(packet)
                    continue
                if byte_clock and frames:
                    time += byte_clock.seconds_lost_before(packet, frames[0].samples / frames[0].rate)
                for frame in frames:
                    if frame.time is not None and (is_first or not byte_clock):
                        time = frame.time - self._origin
                    yield time, frame
                    time, is_first = time + frame.samples / frame.rate, False
        except av.InvalidDataError:
            on_damage(time)
        except av.error.PatchWelcomeError:
            yield from self._next_link(offset, time, on_damage)

    def _packets(self) -> Iterator[av.Packet]:
        """The track's. Those of the others show how far the file goes, since a picture may outlast the sound."""
        for packet in self._container.demux():
            if packet.pts is not None and (tick := packet.time_base):
                end = (packet.pts + (packet.duration or 0)) * tick.numerator / tick.denominator
                self.reached = max(self.reached, end)
            if packet.stream is self.stream:
                yield packet

    def _next_link(
        self, after: int, start: float, on_damage: Callable[[float], None]
    ) -> Iterator[tuple[float, av.AudioFrame]]:
        """FFmpeg stops at a link of a chained Ogg file that has another rate or codec."""
        path = self._source
        if isinstance(path, BytesIO | wav.Pipe) or not (offset := ogg.next_link(path, after)):
            raise UserError(
                f"the audio changes its format at {start:.1f} s; give it as a file, or give its parts apart"
            )
        with _open(path, None, {"skip_initial_bytes": str(offset)}) as container:
            link = AudioTrack(path, container, self._number, None)
            for time, frame in link.frames(lambda time: on_damage(start + time)):
                yield start + time, frame

    @cached_property
    def _has_steady_clock(self) -> bool:
        """Whether FFmpeg's timestamps are our times. It takes a file to find out."""
        if isinstance(self._source, BytesIO | wav.Pipe):
            return not (self.is_broadcast or self._is_bare)
        if self._container.format.name == "ogg":
            return not ogg.is_chained(self._source, len(self._container.streams))
        if self.is_broadcast or self._is_bare:
            return _packets_are_steady(self._source, self._number, file_state(self._source))
        return True


@contextmanager
def open_track(source: Source, name: object, number: int | None, raw_rate: int | None = None) -> Iterator[AudioTrack]:
    """The track with the number, counted from 0, or else the default one. `raw_rate` is for int16 with no header."""
    options = {"sample_rate": str(raw_rate)} if raw_rate else {}
    try:
        chunk = None if isinstance(source, wav.Pipe) or raw_rate else _wav_chunk(source)
        if isinstance(source, wav.Pipe):
            options |= QUICK_START
        if isinstance(source, wav.Pipe) or (chunk and chunk.is_too_short):
            options["ignore_length"] = "1"
        with _open(source, "s16le" if raw_rate else None, options) as container:
            yield AudioTrack(source, container, _choose(container, name, number), chunk)
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"cannot read the audio: {error.strerror}") from None


def _open(source: Source, container_format: str | None, options: dict[str, str]) -> InputContainer:
    # An absolute path and the whitelist stop FFmpeg from reading a name or a playlist as an address.
    opened = source if isinstance(source, BytesIO | wav.Pipe) else os.path.join(os.getcwd(), source)
    return av.open(opened, "r", container_format, {"protocol_whitelist": "file", **options})


def _wav_chunk(source: FileName | BytesIO) -> wav.DataChunk | None:
    if isinstance(source, BytesIO):
        return wav.checked_chunk(source)
    if is_empty_file(source):
        raise UserError("cannot read the audio: the file is empty")
    with open(source, "rb") as file:
        return wav.checked_chunk(file)


def _choose(container: InputContainer, name: object, number: int | None) -> int:
    tracks = container.streams.audio
    if not tracks:
        raise UserError("the file has no audio track")
    listed = ", ".join(f"{n} ({track.language})" if track.language else str(n) for n, track in enumerate(tracks))
    if number is None:
        number = next((n for n, track in enumerate(tracks) if track.disposition & Disposition.default), 0)
        if len(tracks) > 1:
            logger.warning("%s: of the audio tracks %s, %d is used; --audio-track picks another", name, listed, number)
    if not 0 <= number < len(tracks):
        raise UserError(f"there is no audio track {number}: the file has {listed}")
    if tracks[number].codec_context is None or tracks[number].time_base is None:
        raise UserError("cannot read the audio: the file is damaged, or FFmpeg does not know its codec")
    return number


@lru_cache(1024)  # a recording has many spans
def _packets_are_steady(path: FileName, number: int, state: object) -> bool:
    """Whether the timestamps never start again, and no long damage lies between bare frames."""
    with _open(path, None, {}) as container:
        stream, is_bare = container.streams.audio[number], container.format.name in bare_frames.FORMATS
        tick = float(stream.time_base or 0)
        places = ((packet.pts * tick, packet.pos or 0) for packet in container.demux(stream) if packet.pts is not None)
        for (time, offset), (next_time, next_offset) in pairwise(places):
            if not -RESTART_SECONDS < next_time - time < LONGEST_GAP_SECONDS:
                return False
            if is_bare and next_offset - offset > bare_frames.LARGEST_FRAME_BYTES:
                return False
    return True
