"""Put a packed model's REINA policy into the package, with thresholds that suit short and long sentences alike.

Usage: tools/venv/bin/python tools/ship_policy.py PACKED_MODEL whisper-SIZE|any MANIFEST...
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import isotonic_regression

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.files import replacing_folder
from espnet2_reina.models.checkpoint import PACKED_DESCRIPTION, POLICY_WEIGHTS
from espnet2_reina.scoring.latency import corpus_latency
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.shipped import SHIPPED
from espnet2_reina.streaming.state import Track
from espnet2_reina.streaming.sweep import sweep
from espnet2_reina.streaming.thresholds import Calibration
from espnet2_reina.streaming.translator import StreamingTranslator

CLIPS_PER_MANIFEST, LONGEST_SECONDS = 6, 10.0


def long_clips(manifest: Path) -> list[Utterance]:
    seconds = {clip: clip.probe_seconds() for clip in read_manifest(manifest)}
    fitting = [clip for clip in seconds if seconds[clip] <= LONGEST_SECONDS]
    return sorted(fitting, key=seconds.__getitem__)[-CLIPS_PER_MANIFEST:]


def centred(ladder: Calibration, translator: StreamingTranslator, clips: Sequence[Utterance]) -> Calibration:
    """A short clip ends before a long wait does. Each rung gets the mean of its lags on dev and on the long clips."""
    points = [("offline", 0.0), *(("reina", threshold) for threshold in ladder.thresholds)]
    rows = sweep(
        translator.engine(), clips, lambda _: [Track(translator.policy(p), t) for p, t in points], "long clips"
    )
    by_rung = zip(*([own.against(offline.prediction) for own in row] for offline, *row in rows), strict=True)
    measured = [corpus_latency(instances) for instances in by_rung]
    update = {}
    for key, metric in (("latencies", "LAAL"), ("average_laggings", "AL")):
        means = (np.array(getattr(ladder, key)) + [lags[metric] / 1000 for lags in measured]) / 2
        update[key] = isotonic_regression(means).x.round(3).tolist()
    return ladder.model_copy(update=update)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("name")
    parser.add_argument("manifests", type=Path, nargs="+", help="their longest clips are streamed")
    args = parser.parse_args()

    packed, translator = (
        PackedModel.open(args.model),
        StreamingTranslator.from_pretrained(args.model, padding="condensed"),
    )
    ladder = next(found for found in packed.calibrations if found.policy == "reina")
    clips = [clip for manifest in args.manifests for clip in long_clips(manifest)]
    own = {"networks": ["reina"], "calibrations": [centred(ladder, translator, clips)]}
    with replacing_folder(SHIPPED / args.name) as folder:
        packed.model_copy(update=own).write(folder / PACKED_DESCRIPTION)
        shutil.copyfile(args.model / POLICY_WEIGHTS, folder / POLICY_WEIGHTS)


if __name__ == "__main__":
    with one_line_errors("ship_policy"):
        main()
