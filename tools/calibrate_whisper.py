"""Remake the thresholds that come with plain Whisper, for the checkpoints named.

Those of `reina` are for the policy that other checkpoints of the same size get.

Usage: tools/venv/bin/python tools/calibrate_whisper.py DEV_MANIFEST MODEL... [--policies a,b]
"""

import argparse
from pathlib import Path

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.streaming.calibration import calibrate_on_clips, self_labelled
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.policies.edatt import EdAtt
from espnet2_reina.streaming.shipped import FOR_ANY_WHISPER
from espnet2_reina.streaming.thresholds import WHISPER_THRESHOLDS, WhisperThresholds, superseded
from espnet2_reina.streaming.translator import StreamingTranslator, find_device


class FixedEdAtt(EdAtt):
    """The thresholds that users give for plain Whisper keep their meaning only while the window stays."""

    tunable = {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--policies", default="edatt,alignatt,local-agreement,wait-k")
    args = parser.parse_args()

    clips = read_manifest(args.manifest)
    for model in args.models:
        checkpoint, generic = Checkpoint(model), PackedModel.open(FOR_ANY_WHISPER)
        translator = StreamingTranslator.assemble(
            model,
            checkpoint,
            generic.components,
            "live",
            find_device(None),
            generic.weights_in(FOR_ANY_WHISPER),
            "condensed",
        )
        policies = {name: translator.policy(name) for name in args.policies.split(",")}
        policies |= {"edatt": FixedEdAtt(translator.base, None)} if "edatt" in policies else {}
        engine = translator.engine()
        calibrations = calibrate_on_clips(engine, policies, clips, self_labelled(engine, clips))
        by_layers = WhisperThresholds.read(WHISPER_THRESHOLDS).by_layers
        layers = checkpoint.config["encoder_layers"]
        by_layers[layers] = superseded(by_layers.get(layers, []), calibrations)
        WhisperThresholds(by_layers=by_layers).write(WHISPER_THRESHOLDS)


if __name__ == "__main__":
    with one_line_errors("calibrate_whisper"):
        main()
