"""What the subcommands of `reina` do. Each imports what it needs, so that help and scoring never wait for torch."""

import argparse
import json
import logging
import os
import signal
import sys
from typing import TYPE_CHECKING

from espnet2_reina.data.languages import language_code
from espnet2_reina.errors import UserError
from espnet2_reina.options import load_translator, stream_options

if TYPE_CHECKING:
    from espnet2_reina.data.utterance import Utterance
    from espnet2_reina.scoring.results import Scoring

logger = logging.getLogger(__name__)


def translate(args: argparse.Namespace) -> None:
    from espnet2_reina.serving.inputs import open_input, open_microphone

    if (args.audio is None) == (args.mic is None):
        raise UserError("name one input: a file, - for a pipe, or --mic")
    if args.mic is not None and (args.channel or args.audio_track):
        raise UserError("--channel and --audio-track are for files and pipes; --mic takes a device's first channel")
    inbox = open_input(args.audio, args.raw_rate, args.channel, args.audio_track, args.live) if args.audio else None
    if inbox:
        inbox.wait_until_open()

    from espnet2_reina.serving.terminal import translate_inbox

    stream = load_translator(args).stream(args.source_lang, args.target_lang, **stream_options(args))
    if not inbox:
        (inbox := open_microphone(args.mic)).wait_until_open()
        logger.info("listening; Ctrl-C ends it")
    if (stopped_by := translate_inbox(inbox, stream, args.format)) and args.audio:
        sys.exit(128 + stopped_by)


def serve(args: argparse.Namespace) -> None:
    import asyncio

    from espnet2_reina.serving.access import Access, check_address
    from espnet2_reina.serving.limits import Limits

    access = Access(args.token or os.environ.get("REINA_TOKEN"), args.allow_origin)
    check_address(args.host, access.token)
    if not 0 <= args.port < 2**16:
        raise UserError(f"the port must be from 0 to 65535, not {args.port}")
    limits = Limits.parse({name: value for name in Limits.model_fields if (value := getattr(args, name)) is not None})

    from espnet2_reina.serving.server import Server

    options = stream_options(args) | {"source_lang": args.source_lang, "target_lang": args.target_lang}
    if asyncio.run(Server(load_translator(args), options, access, limits).run(args.host, args.port)) == signal.SIGINT:
        raise KeyboardInterrupt


def evaluate(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring.outputs import check_evaluation_folder

    utterances, scoring = _read_clips(args), _scoring(args)
    check_evaluation_folder(args.output)

    from espnet2_reina.scoring.report import write_report
    from espnet2_reina.scoring.results import score_folder
    from espnet2_reina.streaming.evaluation import Evaluation, operating_points

    translator = load_translator(args)
    points = operating_points(args.policy or [translator.default_policy()], args.latency or (), args.threshold or ())
    evaluation = Evaluation(translator, translator.engine(args.chunk, args.beam), points, args.timed)
    evaluation.check(utterances)
    args.output.mkdir(parents=True, exist_ok=True)
    evaluation.write(utterances, evaluation.translate(utterances), args.output)
    print(write_report(args.output, score_folder(args.manifest.resolve().stem, args.output, scoring)), end="")


def calibrate(args: argparse.Namespace) -> None:
    utterances = _read_clips(args)

    from espnet2_reina.streaming.recalibration import recalibrate

    translator = load_translator(args)
    policies = args.policy or [translator.default_policy()]
    ladders = recalibrate(translator, translator.engine(args.chunk, args.beam), policies, utterances, args.output)
    print("policy", "directions", "LAAL", "threshold", sep="\t")
    for ladder in ladders:
        asked = [(latency, ladder.threshold(latency)) for latency in args.latency or () if ladder.reaches(latency)]
        for latency, threshold in asked if args.latency else zip(ladder.latencies, ladder.thresholds, strict=True):
            print(ladder.policy, ",".join(ladder.directions), f"{latency:g}", f"{threshold:g}", sep="\t")
        if len(asked) < len(args.latency or ()):
            logger.warning("%s reaches only %g to %g s", ladder.policy, ladder.latencies[0], ladder.latencies[-1])
    logger.info("wrote the calibrated model; use it with --model %s", args.output)


def compare(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring.gathering import compare
    from espnet2_reina.scoring.outputs import check_comparison_folder
    from espnet2_reina.scoring.report import write_report

    if any(path.resolve() == args.output.resolve() for path in args.results):
        raise UserError(f"{args.output} is one of the results compared; name another folder with --output")
    check_comparison_folder(args.output)
    direction = args.source_lang and f"{language_code(args.source_lang)}-{language_code(args.target_lang)}"
    sections = compare(args.results, _scoring(args), direction)
    print(write_report(args.output, sections), end="")
    logger.info("the figures are in %s", args.output)


def score(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring import scores
    from espnet2_reina.scoring.conventions import Conventions
    from espnet2_reina.scoring.instances import read_log

    conventions = Conventions(language=language_code(args.target_lang), normalise=args.normalise)
    if args.segments or args.references:
        from espnet2_reina.scoring.long_form import score_long_form

        if not (args.segments and args.references):
            raise UserError("a log of whole recordings needs both --segments and --references")
        figures = score_long_form(args.log, args.segments, args.references, conventions)
    else:
        instances = read_log(args.log, conventions)
        figures = scores.score(instances, instances[0].conventions(conventions), args.latency)
    if args.json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(name, f"{value:.4f}" if isinstance(value, float) else "-" if value is None else value, sep="\t")


def nose(args: argparse.Namespace) -> None:
    from espnet2_reina.scoring.nose import nose, read_curve

    print(f"{nose(read_curve(args.curve, args.on), args.offline_bleu, *args.bounds):.4f}")
    logger.info("NoSE over %s from %g to %g s", args.on, *args.bounds)


def recipe(args: argparse.Namespace) -> None:
    from espnet2_reina.recipe.layout import lay_out

    print(lay_out(args.name, args.folder))


def _read_clips(args: argparse.Namespace) -> list["Utterance"]:
    from espnet2_reina.data.manifest import read_manifest

    clips = read_manifest(args.manifest, args.source_lang, args.allow_pipes, args.target_lang)
    return [clip.with_defaults(args.channel, args.audio_track) for clip in clips]


def _scoring(args: argparse.Namespace) -> "Scoring":
    from espnet2_reina.scoring.published import published_results
    from espnet2_reina.scoring.results import Scoring

    if args.bounds and args.bounds[0] >= args.bounds[1]:
        raise UserError("the first of --bounds must be below the second")
    published = published_results(args.published)
    return Scoring(
        normalise=args.normalise or bool(published and published.normalise),
        language=language_code(args.target_lang or "en"),
        bounds=args.bounds and tuple(args.bounds),
        bounds_on=args.on,
        published=published,
    )
