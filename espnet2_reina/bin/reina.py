"""The `reina` command. Each subcommand imports what it needs, so that help and scoring never wait for torch."""

import argparse
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from espnet2_reina.bin.console import Parser, one_line_errors, set_up_output
from espnet2_reina.errors import UserError, located

if TYPE_CHECKING:
    from espnet2_reina.streaming.translator import StreamingTranslator


def translate(args: argparse.Namespace) -> None:
    from espnet2_reina.data.audio import read_audio

    if not args.source_lang:
        raise UserError("the source language is not detected; give it, as in --source-lang fr")
    with located(args.audio):
        audio = read_audio(args.audio)
    stream = _load(args).stream(
        args.source_lang,
        args.target_lang,
        policy=args.policy,
        latency=args.latency,
        threshold=args.threshold,
        chunk=args.chunk,
        beam=args.beam,
    )
    separator = ""
    for word in stream.play(audio):
        if args.format == "jsonl":
            print(json.dumps({"text": word.text, "delay": word.delay}, ensure_ascii=False), flush=True)
        else:
            print(separator, word, sep="", end="", flush=True)
            separator = " "
    if separator:
        print()


def evaluate(args: argparse.Namespace) -> None:
    from espnet2_reina.data.manifest import read_manifest

    utterances = read_manifest(args.manifest, args.source_lang, args.allow_pipes)

    from espnet2_reina.scoring.report import write_report
    from espnet2_reina.scoring.results import score_folder
    from espnet2_reina.streaming.evaluation import decode, operating_points

    translator = _load(args)
    points = operating_points(args.policy or [translator.default_policy()], args.latency or (), args.threshold or ())
    decode(translator, translator.engine(args.chunk, args.beam), utterances, points, args.output)
    print(write_report(args.output, {args.manifest.resolve().stem: score_folder(args.output)}), end="")


def score(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring import scores
    from espnet2_reina.scoring.instances import read_log

    figures = scores.score(read_log(args.log))
    if args.json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(name, f"{value:.4f}" if isinstance(value, float) else "-" if value is None else value, sep="\t")


def nose(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring.nose import nose, read_curve

    print(f"{nose(read_curve(args.curve), args.offline_bleu, *args.bounds):.4f}")


def recipe(args: argparse.Namespace) -> None:
    from espnet2_reina.recipe.layout import lay_out

    print(lay_out(args.name, args.folder))


def _load(args: argparse.Namespace) -> "StreamingTranslator":
    from espnet2_reina.streaming.translator import DEFAULT_MODEL, StreamingTranslator

    return StreamingTranslator.from_pretrained(
        args.model or DEFAULT_MODEL,
        profile=args.profile,
        device=args.device,
        precision=args.precision,
        threads=args.threads,
    )


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def numbers(text: str) -> list[float]:
    return [number(part) for part in text.split(",")]


def names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _add_model_options(parser: argparse.ArgumentParser, lists: bool) -> None:
    many = ", or a list a,b,c" if lists else ""
    add = parser.add_argument
    add("--model", help="a packed model, or a Whisper checkpoint by hub name or folder (openai/whisper-small)")
    add(
        "--policy",
        type=names if lists else str,
        help=f"reina, edatt or offline{many} (reina if the model has it)",
    )
    add(
        "--latency",
        type=numbers if lists else number,
        metavar="SECONDS",
        help=f"the LAAL to aim for{many} (2)",
    )
    add(
        "--threshold",
        type=numbers if lists else number,
        help=f"READ above this score, in place of a latency{many}",
    )
    add("--profile", choices=["live", "paper"], help="search and padding (a packed model's own, else live)")
    add("--chunk", type=number, metavar="SECONDS", help="audio between two decisions (the profile's)")
    add("--beam", type=int, metavar="N", help="1 is greedy (the profile's)")
    add("--device", help="cpu, cuda, cuda:1, ... (the GPU if there is one)")
    add("--threads", type=int, metavar="N", help="CPU threads (one for each core)")
    add(
        "--precision",
        choices=["fp32", "fp16", "bf16"],
        default="fp32",
        help="the 16-bit ones are for GPUs (fp32)",
    )


def get_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="reina", description="Simultaneous speech translation.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("translate", help="translate a clip of up to 30 s, word by word")
    command.set_defaults(run=translate)
    command.add_argument("audio", type=Path)
    command.add_argument("--source-lang", help="the language spoken, such as fr")
    command.add_argument("--target-lang", default="en", help="(en)")
    command.add_argument("--format", choices=["text", "jsonl"], default="text", help="(text)")
    _add_model_options(command, lists=False)

    command = commands.add_parser("evaluate", help="decode and score a test set at several operating points")
    command.set_defaults(run=evaluate)
    command.add_argument("manifest", type=Path, help="a TSV or CSV manifest, or a Kaldi data directory")
    command.add_argument("--output", type=Path, required=True, metavar="DIR")
    command.add_argument("--source-lang", help="for clips that name no language")
    command.add_argument("--allow-pipes", action="store_true", help="run the shell commands in a wav.scp")
    _add_model_options(command, lists=True)

    command = commands.add_parser("score", help="score a SimulEval instances.log")
    command.set_defaults(run=score)
    command.add_argument("log", type=Path)
    command.add_argument("--json", action="store_true")

    command = commands.add_parser("nose", help="the NoSE of a curve")
    command.set_defaults(run=nose)
    command.add_argument("curve", type=Path, help="a TSV with the columns AL (in seconds) and BLEU")
    command.add_argument("--offline-bleu", type=number, required=True, metavar="B")
    command.add_argument("--bounds", type=number, nargs=2, required=True, metavar=("X", "Y"))

    command = commands.add_parser("recipe", help="lay out a runnable copy of a recipe")
    command.set_defaults(run=recipe)
    command.add_argument("name")
    command.add_argument("folder", type=Path, metavar="DIR")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = get_parser().parse_args(argv)
    set_up_output()
    with one_line_errors("reina"):
        args.run(args)


if __name__ == "__main__":
    main()
