"""Translate a manifest's clips one by one, and joined into one recording for each language; OmniSTEval scores both.

Usage: tools/venv/bin/python tools/benchmark_joined.py MANIFEST [--source-lang fr] [--pauses 0.2 1] [--tight] [OPTIONS]
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from recordings import Recording

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.audio import SAMPLE_RATE, Audio, Samples
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.options import add_model_options, add_point_options, load_translator, stream_options
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.long_form import score_long_form
from espnet2_reina.streaming.state import Word


def score(outputs: dict[Recording, list[Word]]) -> str:
    logs = [
        {
            "source": [f"{recording.language}.wav"],
            "source_length": 1000 * recording.audio.seconds,
            "prediction": " ".join(words),
            "delays": [1000 * word.delay for word in words],
        }
        for recording, words in outputs.items()
    ]
    segments = [
        {"wav": f"{recording.language}.wav", "offset": start, "duration": len(part) / SAMPLE_RATE}
        for recording in outputs
        for start, part in zip(recording.starts, recording.parts, strict=True)
    ]
    with TemporaryDirectory() as folder:
        log, spans, references = (Path(folder, name) for name in ("log.jsonl", "segments.yaml", "references.txt"))
        log.write_text("".join(f"{json.dumps(line)}\n" for line in logs))
        spans.write_text(yaml.safe_dump(segments))
        references.write_text("".join(f"{c.translation}\n" for r in outputs for c in r.clips), encoding="utf-8")
        figures = score_long_form(log, spans, references, Conventions())
    n_words = sum(map(len, outputs.values()))
    return f"chrF {figures['chrF']:.1f}, LongLAAL {figures['LongLAAL (CU)'] / 1000:.2f} s, {n_words} words"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--source-lang", help="take this language's clips alone")
    parser.add_argument("--pauses", type=float, nargs=2, default=(0.2, 1.0), help="the shortest and the longest")
    parser.add_argument("--tight", action="store_true", help="first cut the silence off each clip's ends")
    parser.add_argument("--draws", type=int, default=1, help="of the pauses, which move the chunks against the speech")
    add_point_options(parser, lists=False)
    add_model_options(parser)
    args = parser.parse_args()

    clips, translator = read_manifest(args.manifest), load_translator(args)
    languages = [args.source_lang] if args.source_lang else sorted({clip.src_lang for clip in clips})

    def translate(recording: Recording, samples: Samples, start: float = 0.0) -> list[Word]:
        stream = translator.stream(recording.language, **stream_options(args))
        return [Word(word, start + word.delay) for word in stream.play(Audio(samples, SAMPLE_RATE))]

    for seed in range(args.draws):
        recordings = [
            Recording([clip for clip in clips if clip.src_lang == language], args.pauses, args.tight, seed)
            for language in languages
        ]
        if not seed:
            apart = {
                r: [word for part, start in zip(r.parts, r.starts, strict=True) for word in translate(r, part, start)]
                for r in recordings
            }
            print("one by one:", score(apart), flush=True)
        started = time.perf_counter()
        together = {recording: translate(recording, recording.audio.samples) for recording in recordings}
        cost = (time.perf_counter() - started) / sum(recording.audio.seconds for recording in recordings)
        print(f"joined: {score(together)}, {cost:.2f} s per second of audio", flush=True)


if __name__ == "__main__":
    with one_line_errors("benchmark_joined"):
        main()
