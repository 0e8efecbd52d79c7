"""Time streaming on a manifest's clips: one live stream, and a sweep of one against six operating points.

Usage: tools/venv/bin/python tools/benchmark.py MANIFEST [--model M] [--policy P] [--clips N]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.streaming.sweep import sweep
from espnet2_reina.streaming.translator import StreamingTranslator

LATENCIES = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0)


def time_live(translator: StreamingTranslator, clips: list[Utterance], policy: str, beam: int | None) -> None:
    chunk = translator.engine().settings.chunk
    calls, audio_seconds = [], 0.0
    for clip in clips:
        audio = clip.read()
        audio_seconds += audio.seconds
        stream = translator.stream(clip.src_lang, policy=policy, beam=beam)
        step = round(chunk * audio.rate)
        for start in range(0, len(audio.samples), step):
            started = time.perf_counter()
            stream.push(audio.samples[start : start + step], audio.rate)
            if start + step >= len(audio.samples):
                stream.finish()
            calls.append(time.perf_counter() - started)
    print(f"audio: {len(clips)} clips, {audio_seconds:.0f} s")
    print(f"one stream: {sum(calls) / audio_seconds:.3f} s per second of audio")
    print(f"time per chunk, 95th percentile: {np.percentile(calls, 95):.3f} s")


def time_sweep(translator: StreamingTranslator, clips: list[Utterance], policy: str, beam: int | None) -> None:
    engine = translator.engine(beam=beam)

    def run(*latencies: float) -> tuple[float, list[list[object]]]:
        started = time.perf_counter()
        rows = sweep(
            engine,
            clips,
            lambda clip: [translator.track(policy, clip.direction, engine.settings, s, None) for s in latencies],
            "sweep",
        )
        outputs = [[(instance.prediction, instance.delays) for instance in row] for row in rows]
        return time.perf_counter() - started, [list(point) for point in zip(*outputs, strict=True)]

    together_seconds, together = run(*LATENCIES)
    apart = [run(latency) for latency in LATENCIES]
    one_seconds = np.mean([seconds for seconds, _ in apart])
    print(f"one operating point: {one_seconds:.1f} s; six: {together_seconds:.1f} s")
    print(f"six against one: {together_seconds / one_seconds:.2f} times")
    print(f"outputs equal those of separate runs: {together == [outputs[0] for _, outputs in apart]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--policy")
    parser.add_argument("--beam", type=int)
    parser.add_argument("--clips", type=int, default=20, help="taken at even steps through the manifest")
    parser.add_argument("--no-sweep", action="store_true")
    args = parser.parse_args()

    clips = read_manifest(args.manifest)
    clips = [clips[index] for index in np.unique(np.linspace(0, len(clips) - 1, args.clips).astype(int))]
    translator = StreamingTranslator.from_pretrained(args.model)
    policy = args.policy or translator.default_policy()
    print(f"{args.model}, {policy}, {translator.engine(beam=args.beam).settings}, {torch.get_num_threads()} threads")
    time_live(translator, clips, policy, args.beam)
    if not args.no_sweep:
        time_sweep(translator, clips, policy, args.beam)


if __name__ == "__main__":
    with one_line_errors("benchmark"):
        main()
