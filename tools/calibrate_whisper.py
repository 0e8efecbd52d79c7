"""Remake the thresholds that come with plain Whisper, for the checkpoints named.

Usage: tools/venv/bin/python tools/calibrate_whisper.py DEV_MANIFEST MODEL...
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.labels import label_fault
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.passes import stream_passes
from espnet2_reina.streaming.calibration import calibrate
from espnet2_reina.streaming.sweep import translate_offline
from espnet2_reina.streaming.thresholds import WHISPER_THRESHOLDS, WhisperThresholds
from espnet2_reina.streaming.translator import StreamingTranslator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()

    clips = read_manifest(args.manifest)
    for model in args.models:
        translator = StreamingTranslator.from_pretrained(model)
        engine = translator.engine()
        labelled = [
            replace(clip, translation=label)
            for clip, label in zip(clips, translate_offline(engine, clips, "labelling"), strict=True)
            if not label_fault(label, clip.src_lang, clip.tgt_lang)
        ]
        passes = stream_passes(engine.model, labelled, partial(chunk_cuts, chunk=engine.settings.chunk), "passes")
        calibrations = calibrate(engine, {"edatt": translator.policy("edatt")}, clips, passes)
        by_layers = WhisperThresholds.read(WHISPER_THRESHOLDS).by_layers
        by_layers[Checkpoint(model).config["encoder_layers"]] = calibrations
        WhisperThresholds(by_layers=by_layers).write(WHISPER_THRESHOLDS)


if __name__ == "__main__":
    with one_line_errors("calibrate_whisper"):
        main()
