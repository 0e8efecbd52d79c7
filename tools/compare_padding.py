"""How far condensed padding moves Whisper from its fully padded self, teacher-forced along the translations.

Usage: tools/venv/bin/python tools/compare_padding.py MANIFEST MODEL... [--every N]
"""

import argparse
from pathlib import Path

import torch

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.passes import make_example


def log_probs(model: str, padding: str, clips: list[Utterance]) -> torch.Tensor:
    base = Components().with_padding(padding).build_base(Checkpoint(model))
    examples = (make_example(base.tokenizer, clip, lambda _: []) for clip in clips)
    return base.log_probs(torch.cat([base.force([e.waveform], [e.prompt], [e.label])[0].states for e in examples]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--every", type=int, default=6, help="take every Nth clip")
    args = parser.parse_args()

    clips = read_manifest(args.manifest)[:: args.every]
    for model in args.models:
        exact, condensed = (log_probs(model, padding, clips) for padding in ("full", "condensed"))
        divergence = (exact.exp() * (exact - condensed)).sum(-1).mean()
        agreement = (exact.argmax(-1) == condensed.argmax(-1)).float().mean()
        print(f"{model}: KL {divergence:.3f}, same best token at {agreement:.1%} of {len(exact)} positions")


if __name__ == "__main__":
    with one_line_errors("compare_padding"):
        main()
