"""Remake the thresholds that come with plain Whisper, for the checkpoints named.

Usage: tools/venv/bin/python tools/calibrate_whisper.py DEV_MANIFEST MODEL...
"""

import argparse
from pathlib import Path

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.streaming.calibration import calibrate_on_clips, self_labelled
from espnet2_reina.streaming.policies.edatt import EdAtt
from espnet2_reina.streaming.thresholds import WHISPER_THRESHOLDS, WhisperThresholds
from espnet2_reina.streaming.translator import StreamingTranslator


class FixedEdAtt(EdAtt):
    """The thresholds that users give for plain Whisper keep their meaning only while the window stays."""

    tunable = {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()

    clips = read_manifest(args.manifest)
    for model in args.models:
        translator = StreamingTranslator.from_pretrained(model, padding="condensed")
        policies = {name: translator.policy(name) for name in ("edatt", "alignatt", "local-agreement", "wait-k")}
        policies["edatt"] = FixedEdAtt(translator.base, None)
        engine = translator.engine()
        calibrations = calibrate_on_clips(engine, policies, clips, self_labelled(engine, clips))
        by_layers = WhisperThresholds.read(WHISPER_THRESHOLDS).by_layers
        by_layers[Checkpoint(model).config["encoder_layers"]] = calibrations
        WhisperThresholds(by_layers=by_layers).write(WHISPER_THRESHOLDS)


if __name__ == "__main__":
    with one_line_errors("calibrate_whisper"):
        main()
