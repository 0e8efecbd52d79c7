"""Stream the same clips through us and through WhisperLiveKit, with the same model, beam, chunk and threads.

Usage: tools/venv/bin/python tools/benchmark_peer.py MANIFEST [--model M] [--clips N] [--beam N]

The peer is installed from PyPI into tools/peer_venv, unless --peer-python names an environment that has it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import measure
from sacrebleu import corpus_chrf

from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.models.checkpoint import Checkpoint

TOOLS = Path(__file__).parent
PEER = ["whisperlivekit==0.2.26", "transformers"]
CHUNK = 0.5


def run_ours(folder: Path) -> None:
    from espnet2_reina import StreamingTranslator
    from espnet2_reina.streaming.state import joined

    job, results = json.loads((folder / "job.json").read_text()), []
    translator = StreamingTranslator.from_pretrained(job["weights"], device="cpu")
    for number, language in enumerate(job["languages"]):
        samples, step = np.load(folder / f"{number}.npy"), round(CHUNK * SAMPLE_RATE)
        stream, words, times = translator.stream(language, chunk=CHUNK, beam=job["beam"]), [], []
        for start in range(0, len(samples), step):
            began = time.perf_counter()
            words += stream.push(samples[start : start + step], SAMPLE_RATE)
            words += stream.finish() if start + step >= len(samples) else []
            times.append(time.perf_counter() - began)
        results.append((joined(words), times))
    (folder / "results.json").write_text(json.dumps(results))


def install_peer() -> Path:
    if not (python := TOOLS / "peer_venv/bin/python").exists():
        subprocess.run([sys.executable, "-m", "uv", "venv", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, *PEER], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--clips", type=int, default=12, help="taken at even steps through the manifest")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument(
        "--peer-modes", nargs="*", choices=["all", "vad"], default=["all", "vad"], help="chunks it hears"
    )
    parser.add_argument("--ours", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.ours:
        return run_ours(args.manifest)

    clips, os.environ["OMP_NUM_THREADS"] = read_manifest(args.manifest), str(args.threads)
    clips = [clips[index] for index in np.unique(np.linspace(0, len(clips) - 1, args.clips).astype(int))]
    with TemporaryDirectory() as name:
        folder, weights = Path(name), str(Checkpoint(args.model).folder)
        job = {"weights": weights, "beam": args.beam, "chunk": CHUNK, "languages": [clip.src_lang for clip in clips]}
        (folder / "job.json").write_text(json.dumps(job))
        for number, clip in enumerate(clips):
            np.save(folder / f"{number}.npy", clip.read().for_model())
        seconds = sum(clip.read().seconds for clip in clips)
        print(f"{args.model}, beam {args.beam}, {args.threads} threads; {len(clips)} clips, {seconds:.0f} s")

        commands: dict[str, list[object]] = {"REINA": [sys.executable, __file__, "--ours", folder]}
        if args.peer_modes:
            peer = [args.peer_python or install_peer(), TOOLS / "peer_whisperlivekit.py", folder]
            measure([*peer, "convert"], folder / "log")
            commands |= {f"WhisperLiveKit, {mode}": [*peer, mode] for mode in args.peer_modes}
        for system, command in commands.items():
            memory = measure(command, folder / "log").split(", ")[1]
            texts, times = zip(*json.loads((folder / "results.json").read_text()), strict=True)
            chunks, chrf = np.concatenate(times), corpus_chrf(texts, [[clip.translation for clip in clips]]).score
            print(
                f"{system}: {chunks.sum() / seconds:.3f} s per second of audio, "
                f"95th-percentile chunk {np.percentile(chunks, 95):.2f} s, {memory}, chrF {chrf:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
