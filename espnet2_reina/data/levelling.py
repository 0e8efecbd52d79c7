"""Making faint speech audible to the model, which passes over it beside loud speech or on a constant offset."""

from collections.abc import Sequence

import numpy as np

from espnet2_reina.data.audio import SAMPLE_RATE, Samples
from espnet2_reina.data.voice import FRAME

# A frame's level is the peak within this many frames of it, which is more than a syllable.
REACH = 5
# Speech is faint below this share of the window's peak (-20 dB), and is raised to the other (-6 dB).
FAINT_BELOW, RAISED_TO = 1 / 10, 1 / 2
# Fewer are only the soft end of a word.
LEAST_FAINT_FRAMES = 12


def levelled(samples: Samples, speech_seconds: Sequence[float]) -> Samples:
    """A 16 kHz window, given the times of its frames of speech. Most windows come back as they are."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    speech = (np.asarray(speech_seconds) * SAMPLE_RATE / FRAME).astype(int)
    if not len(speech := speech[speech < len(frames)]):
        return samples
    offsets, peaks = frames.mean(axis=1), np.ptp(frames, axis=1) / 2
    levels = np.lib.stride_tricks.sliding_window_view(np.pad(peaks, REACH), 2 * REACH + 1).max(axis=1)
    loudest = levels.max()
    faint = levels[speech][(levels[speech] > 0) & (levels[speech] < FAINT_BELOW * loudest)]

    def by_sample(by_frame: np.ndarray) -> Samples:
        return np.interp(np.arange(len(samples)), (np.arange(len(frames)) + 0.5) * FRAME, by_frame).astype(np.float32)

    if len(faint) >= LEAST_FAINT_FRAMES:
        # What is fainter still is a pause, and gets no more gain than the speech.
        gains = np.maximum(1, RAISED_TO * loudest / np.maximum(levels, np.median(faint)))
        return (samples - by_sample(offsets)) * by_sample(gains)
    if np.median(np.abs(offsets[speech])) > np.median(peaks[speech]):
        return samples - by_sample(offsets)
    return samples
