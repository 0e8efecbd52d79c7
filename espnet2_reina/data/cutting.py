"""Cutting a recording into clips at its pauses."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from espnet2_reina.data.audio import Audio
from espnet2_reina.data.dump import Clip
from espnet2_reina.data.tape import Tape
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.data.voice import SPARE_SECONDS, Boundary, VoiceDetector

LONGEST_SECONDS = 20.0
SHORTEST_SECONDS = 1.0
STEP_SECONDS = 2.0


def speech_spans(recording: Utterance, enough_seconds: float) -> Iterator[tuple[float, float]]:
    """In seconds of the file. Decoding stops once they add up to enough."""
    for start, end in _spans(recording.decode(), STEP_SECONDS):
        if end - start >= SHORTEST_SECONDS:
            yield round(recording.start + start, 3), round(recording.start + end, 3)
            if (enough_seconds := enough_seconds - (end - start)) <= 0:
                return


def heard_pieces(clip: Clip, chunk: float) -> Iterator[Clip]:
    """The stretches of speech that a stream with these chunks would translate one by one."""
    audio = clip.read()
    chunks = np.split(audio.samples, range(size := round(chunk * audio.rate), len(audio.samples), size))
    for number, (start, end) in enumerate(_spans((Audio(samples, audio.rate) for samples in chunks), 0)):
        if end - start > chunk:
            first, last = clip.start + start, clip.start + end
            yield replace(clip, id=f"{clip.id}_{number}", transcript="", start=first, end=last, seconds=end - start)


def _spans(pieces: Iterator[Audio], step_seconds: float) -> Iterator[tuple[float, float]]:
    first = next(pieces)
    tape, pieces = Tape(Audio(first.samples[:0], first.rate)), chain([first], pieces)
    voice, heard, longest = VoiceDetector(tape.rate), 0, tape.n_samples(LONGEST_SECONDS)
    opened: int | None = None
    last = False
    while not last:
        piece = next(pieces, None)
        tape.append(piece.samples if piece else np.zeros(0, np.float32))
        last = piece is None
        if not last and tape.end - heard < tape.n_samples(step_seconds):
            continue
        for boundary in [*voice.hear(tape.cut(heard, tape.end).samples, last), *[Boundary(tape.end, False)] * last]:
            if opened is not None:
                yield opened / tape.rate, boundary.sample / tape.rate
            opened = boundary.sample if boundary.opens else None
        heard = tape.end
        if opened is not None and heard - opened > longest:
            cut = tape.quietest(opened + longest // 2, opened + longest)
            yield opened / tape.rate, cut / tape.rate
            opened = cut
        tape.forget(needed := min(heard - tape.n_samples(SPARE_SECONDS), heard if opened is None else opened))
        voice.forget(needed)
