"""How much of a manifest's speech the voice detector finds, alone and joined at other levels; and how little noise.

Usage: tools/venv/bin/python tools/benchmark_voice.py MANIFEST
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from recordings import join

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.audio import SAMPLE_RATE, Samples
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.voice import FRAME, VoiceDetector

CHUNK = SAMPLE_RATE // 2
# A clip's speech is its frames within this of its loud ones.
SPEECH_DB = 15
LOUD_DBFS = -20
NOISE_SECONDS = 20


def in_segments(samples: Samples) -> NDArray[np.bool_]:
    """For each sample, whether the model would hear it."""
    voice, heard = VoiceDetector(SAMPLE_RATE), np.zeros(len(samples), bool)
    for start in range(0, len(samples), CHUNK):
        for boundary in voice.hear(samples[start : start + CHUNK].astype(np.float32), start + CHUNK >= len(samples)):
            heard[boundary.sample :] = boundary.opens
    return heard


def frame_levels(clip: Samples) -> NDArray:
    return clip[: len(clip) // FRAME * FRAME].reshape(-1, FRAME).std(axis=1)


def share_found(clip: Samples, heard: NDArray[np.bool_]) -> float:
    levels = frame_levels(clip)
    is_speech = levels > np.percentile(levels, 95) * 10 ** (-SPEECH_DB / 20)
    return heard[FRAME // 2 :: FRAME][: len(levels)][is_speech].mean()


def at_level(clip: Samples, dbfs: float) -> Samples:
    return clip * 10 ** (dbfs / 20) / clip.std()


def joined_shares(clips: Sequence[Samples], levels: Sequence[float], offset: float = 0.0) -> list[float]:
    samples, starts = join([at_level(clip, level) for clip, level in zip(clips, levels, strict=True)])
    heard = in_segments(samples + offset)
    return [share_found(clip, heard[start:]) for clip, start in zip(clips, starts, strict=True)]


def noises() -> Iterator[NDArray]:
    rng, seconds = np.random.default_rng(0), np.arange(NOISE_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    hertz = np.fft.rfftfreq(len(seconds), 1 / SAMPLE_RATE).clip(20)
    for slope in (0, 0.5, 1):  # white, pink and brown; steady, and in gusts
        yield (noise := np.fft.irfft(np.fft.rfft(rng.standard_normal(len(seconds))) / hertz**slope))
        yield noise * (1.1 + np.sin(2 * np.pi * 0.7 * seconds))
    for mains in (50, 60, 120):
        yield np.sum([np.sin(2 * np.pi * mains * n * seconds) / n for n in range(1, 12)], axis=0)
    for tone in (200, 440, 1000):
        yield (wave := np.sin(2 * np.pi * tone * seconds))
        yield wave * (seconds % 1 < 0.5)
    yield rng.standard_normal(len(seconds)) * (0.02 + np.exp(-(seconds % 0.23) * 100))  # typing


def noise_seconds(clips: Sequence[Samples], after_speech: bool) -> str:
    heard, total = 0, 0
    for number, noise in enumerate(noises()):
        for dbfs in (-20, -40, -60, -75):
            before = at_level(clips[number % len(clips)], LOUD_DBFS)[: None if after_speech else 0]
            # The first second may be the end of the speech's segment.
            late = in_segments(np.concatenate([before, at_level(noise, dbfs)]))[len(before) + SAMPLE_RATE :]
            heard, total = heard + int(late.sum()), total + len(late)
    return f"{heard / SAMPLE_RATE:.1f} of {total / SAMPLE_RATE:.0f} s are taken for speech"


def describe(shares: Sequence[float]) -> str:
    return f"{100 * np.mean(shares):.1f}% found; {sum(share < 0.5 for share in shares)} of {len(shares)} clips lost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    clips = [clip.read().for_model() for clip in read_manifest(parser.parse_args().manifest)]

    print("as they are:", describe([share_found(clip, in_segments(clip)) for clip in clips]))
    print("on an offset of 0.05:", describe([share_found(clip, in_segments(clip + 0.05)) for clip in clips]))
    for drop in (0, 25, 35, 45):
        levels = [LOUD_DBFS - drop * (number % 2) for number in range(len(clips))]
        print(f"joined, every other one {drop} dB down:", describe(joined_shares(clips, levels)[1::2]))
    print("the same on an offset:", describe(joined_shares(clips, levels, 0.05)[1::2]))
    levels = (LOUD_DBFS - np.random.default_rng(0).uniform(0, 45, len(clips))).tolist()
    print("joined at random levels:", describe(joined_shares(clips, levels)))
    print("noise:", noise_seconds(clips, after_speech=False))
    print("noise after loud speech:", noise_seconds(clips, after_speech=True))


if __name__ == "__main__":
    with one_line_errors("benchmark_voice"):
        main()
