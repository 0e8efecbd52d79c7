"""Time recipe stages 1 and 2 on a manifest's clips, linked over and over into corpora of several sizes.

Usage: tools/venv/bin/python tools/benchmark_preparation.py MANIFEST 1000 10000
"""

import argparse
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure

from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.files import write_text
from espnet2_reina.recipe.layout import lay_out


def write_covost(folder: Path, clips: Sequence[Utterance], count: int) -> None:
    (folder / "de/clips").mkdir(parents=True)
    validated, translated = ["client_id\tpath\tsentence"], ["path\ttranslation\tsplit"]
    for number, clip in enumerate(islice(cycle(clips), count)):
        (folder / f"de/clips/{number}.mp3").symlink_to(Path(clip.audio).absolute())
        split = {0: "dev", 1: "test"}.get(number % 100, "train")
        validated.append(f"{clip.speaker}\t{number}.mp3\tDas ist der Satz Nummer {number}.")
        translated.append(f"{number}.mp3\tThis is sentence number {number}.\t{split}")
    write_text(folder / "de/validated.tsv", "\n".join(validated))
    write_text(folder / "covost_v2.de_en.tsv", "\n".join(translated))


def benchmark(name: str, config: str, options: Sequence[object], folder: Path) -> str:
    script = lay_out(name, folder / name)
    write_text(script.parent / "conf/timed.yaml", f"based_on: conf/{config}\n")
    command = [script, "--config", "conf/timed.yaml", "--model", "openai/whisper-tiny", *options, "--stop_stage"]
    # Checking the configs loads a model, which takes as long for any corpus.
    measure([*command[:-1], "--stage", 4, "--stop_stage", 4], folder / "log")
    cost = measure([*command, 2], folder / "log")
    hours = sum(clip.seconds for path in script.parent.glob("dump/raw/[!.]*") for clip in ClipShard(path)) / 3600
    return f"{hours:.1f} hours, {cost}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("counts", type=int, nargs="+")
    args = parser.parse_args()
    for count in args.counts:
        with TemporaryDirectory() as name:
            write_covost(data := Path(name, "corpus"), read_manifest(args.manifest), count)
            for recipe, config, options in (
                ("covost2", "recipe_whisper.yaml\ncorpus_conf: {directions: [de-en]}", ["--data", data]),
                ("custom", "recipe.yaml", ["--data", data / "de/clips", "--src_lang", "de"]),
            ):
                print(f"{recipe}, {count:,} clips: {benchmark(recipe, config, options, Path(name))}", flush=True)


if __name__ == "__main__":
    main()
