"""Remake the synthetic speech that a checkpoint is probed with. It needs espeak-ng.

Usage: tools/venv/bin/python tools/make_probe.py
"""

import subprocess
from io import BytesIO

import numpy as np
import soundfile
from scipy.signal import fftconvolve, lfilter

from espnet2_reina.data.audio import SAMPLE_RATE, read_audio
from espnet2_reina.models.probe import FOLDER, sentences


def main() -> None:
    for number, sentence in enumerate(sentences()):
        command = ["espeak-ng", "-v", f"{sentence.language}+{sentence.voice}", "-s", "160", "--stdout", sentence.text]
        dry = read_audio(BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)).for_model()
        # With a room's echo and hum, it moves Whisper's padding as real speech does. Dry, it errs twice as much.
        rng = np.random.default_rng(number)
        echo = np.append(1, 0.04 * rng.standard_normal(2400) * np.exp(-np.arange(2400) / 400))
        wet = np.pad(fftconvolve(dry, echo), (8000, 4000))
        hum = 6e-4 * lfilter([1], [1, -0.9], rng.standard_normal(len(wet)))
        soundfile.write(
            FOLDER / f"{number}.opus", 0.5 * wet / np.abs(wet).max() + hum, SAMPLE_RATE, "OPUS", format="OGG"
        )


if __name__ == "__main__":
    main()
