"""The `reina` command's arguments."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from espnet2_reina.bin import commands
from espnet2_reina.bin.console import Parser, one_line_errors, set_up_output
from espnet2_reina.options import POLICIES, add_model_options, add_point_options, index, names, number, numbers
from espnet2_reina.serving.formats import FORMATS


def _add_stream_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source-lang", help="the language spoken, such as fr (detected)")
    parser.add_argument("--target-lang", default="en", help="(en)")
    parser.add_argument("--prompt", metavar="TEXT", help="names and terms, spelt as they should be written")
    add_point_options(parser, lists=False)
    add_model_options(parser)


def _add_sound_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--channel", type=index, metavar="N", help="counted from 0 (all, mixed)")
    parser.add_argument("--audio-track", type=index, metavar="N", help="counted from 0 (the file's default one)")


def _add_manifest(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifest", type=Path, help="a TSV or CSV manifest, or a Kaldi data directory")
    parser.add_argument("--source-lang", help="for clips that name no language")
    parser.add_argument("--target-lang", help="likewise (that of a data directory's references, else en)")
    _add_sound_options(parser)
    parser.add_argument("--allow-pipes", action="store_true", help="run the shell commands in a wav.scp")


def _add_normalise(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--normalise", action="store_true", help="score in lower case and without punctuation")


def _add_bounds(parser: argparse.ArgumentParser, required: bool) -> None:
    default = "" if required else " (the widest that all curves cover)"
    add = parser.add_argument
    add("--bounds", type=number, nargs=2, required=required, metavar=("X", "Y"), help=f"NoSE's, in seconds{default}")
    add("--on", choices=["AL", "LAAL"], default="AL", help="the latency that the bounds are in (AL)")


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    _add_normalise(parser)
    _add_bounds(parser, required=False)
    parser.add_argument("--published", choices=["must_c", "cvss_c"], help="show the papers' results on this corpus")


def get_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="reina", description="Simultaneous speech translation.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        command = subparsers.add_parser(run.__name__, help=summary)
        command.set_defaults(run=run)
        return command

    command = add(commands.translate, "translate a recording, a pipe or the microphone, word by word")
    command.add_argument("audio", type=Path, nargs="?", help="an audio or video file, or - for standard input")
    command.add_argument("--mic", nargs="?", const="", metavar="DEVICE", help="listen to the microphone instead")
    command.add_argument("--raw-rate", type=int, metavar="HZ", help="the input is mono int16 with no header")
    command.add_argument("--live", action="store_true", help="keep up with the input even if it comes in bursts")
    command.add_argument("--format", choices=FORMATS, default="text", help="(text)")
    _add_sound_options(command)
    _add_stream_options(command)

    command = add(commands.serve, "serve a caption page and simulstream's WebSocket protocol")
    command.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs a token (127.0.0.1)")
    command.add_argument("--port", type=int, default=8080, help="(8080)")
    command.add_argument("--token", help="what clients must show; other users can read it here (REINA_TOKEN)")
    command.add_argument("--allow-origin", type=names, default=[], metavar="URLS", help="other sites that may connect")
    command.add_argument("--max-clients", type=int, metavar="N", help="(8)")
    command.add_argument("--max-frame-mb", type=number, metavar="MB", help="(1)")
    command.add_argument("--max-queue-mb", type=number, metavar="MB", help="of one client's waiting audio (64)")
    command.add_argument("--max-idle-seconds", type=number, metavar="S", help="that a client may send nothing (60)")
    _add_stream_options(command)

    command = add(commands.evaluate, "decode and score a test set at several operating points")
    _add_manifest(command)
    command.add_argument("--output", type=Path, required=True, metavar="DIR")
    command.add_argument("--timed", action="store_true", help="stream each point alone, for computation-aware latency")
    add_point_options(command, lists=True)
    add_model_options(command)
    _add_report_options(command)

    command = add(commands.calibrate, "fit a model's thresholds to your clips, with or without translations")
    _add_manifest(command)
    command.add_argument(
        "--output", type=Path, default=Path("calibrated"), metavar="DIR", help="the new model (calibrated)"
    )
    command.add_argument("--policy", type=names, help=f"{POLICIES}, or a list a,b,c (reina if the model has it)")
    command.add_argument("--latency", type=numbers, metavar="SECONDS", help="print the thresholds for these: a,b,c")
    add_model_options(command)

    command = add(commands.compare, "put runs and other systems' SimulEval logs in one table and plot")
    command.add_argument("results", type=Path, nargs="+", metavar="RESULTS_DIR")
    command.add_argument("--output", type=Path, default=Path("comparison"), metavar="DIR", help="(comparison)")
    command.add_argument("--source-lang", help="of other systems' logs, for --published")
    command.add_argument("--target-lang", default="en", help="of other systems' logs (en)")
    _add_report_options(command)

    command = add(commands.score, "score a SimulEval instances.log")
    command.add_argument("log", type=Path)
    command.add_argument("--json", action="store_true")
    command.add_argument(
        "--target-lang", default="en", help="decides the units and BLEU's tokenizer (the log's, else en)"
    )
    command.add_argument("--latency", type=number, metavar="SECONDS", help="the one asked for, to count read loops")
    command.add_argument("--segments", type=Path, help="for a log of whole recordings: the reference's segments")
    command.add_argument("--references", type=Path, help="with --segments: a line for each")
    _add_normalise(command)

    command = add(commands.nose, "the NoSE of a curve")
    command.add_argument("curve", type=Path, help="a TSV with the columns AL (in seconds) and BLEU")
    command.add_argument("--offline-bleu", type=number, required=True, metavar="B")
    _add_bounds(command, required=True)

    command = add(commands.recipe, "lay out a runnable copy of a recipe")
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
