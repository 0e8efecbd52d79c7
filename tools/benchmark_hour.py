"""Push the same ten minutes of a manifest's speech through one stream six times; print each pass's time and memory.

Usage: tools/venv/bin/python tools/benchmark_hour.py MANIFEST [OPTIONS]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import psutil
from recordings import Recording

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.options import add_model_options, add_point_options, load_translator, stream_options

MINUTES, PASSES = 10, 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    add_point_options(parser, lists=False)
    add_model_options(parser)
    args = parser.parse_args()

    samples = np.resize(Recording(read_manifest(args.manifest)).audio.samples, MINUTES * 60 * SAMPLE_RATE)
    stream, process = load_translator(args).stream(**stream_options(args)), psutil.Process()
    for number in range(PASSES):
        started, n_words, most_bytes = time.perf_counter(), 0, 0
        for second in samples.reshape(-1, SAMPLE_RATE):
            n_words += len(stream.push(second, SAMPLE_RATE))
            most_bytes = max(most_bytes, process.memory_info().rss)
        spent, span = time.perf_counter() - started, f"{number * MINUTES} to {(number + 1) * MINUTES}"
        print(f"minutes {span}: {spent:.1f} s, {most_bytes / 1e9:.3f} GB, {n_words} words", flush=True)


if __name__ == "__main__":
    with one_line_errors("benchmark_hour"):
        main()
