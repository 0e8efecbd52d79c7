"""Compare a checkpoint's default path with padded fp32: teacher-forced along the latter's offline output, and by chrF.

Usage: tools/venv/bin/python tools/check_fast_path.py MANIFEST [--every N] [OPTIONS]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from sacrebleu import corpus_chrf

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.models.passes import make_example
from espnet2_reina.options import add_model_options, load_translator
from espnet2_reina.runtime.loading import divergence, forced_log_probs
from espnet2_reina.streaming.sweep import translate_offline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth clip")
    add_model_options(parser)
    args = parser.parse_args()

    fast = load_translator(args)
    exact = load_translator(argparse.Namespace(**vars(args) | {"padding": "full", "precision": "fp32"}))
    clips, encode = read_manifest(args.manifest)[:: args.every], exact.base.encode
    theirs: list[str] = []
    ours: list[str] = []
    agreeing, divergences, n_positions = 0, 0.0, 0
    for clip in clips:
        # The padded encoder is nearly all the cost, so its result serves both passes.
        encoding = encode([make_example(exact.base.tokenizer, clip, lambda _: []).waveform])
        exact.base.encode = lambda _, encoding=encoding: encoding  # type: ignore[method-assign,misc]
        theirs += translate_offline(exact.engine(), [clip], "exact")
        ours += translate_offline(fast.engine(), [clip], "fast")
        example = make_example(exact.base.tokenizer, replace(clip, translation=theirs[-1]), lambda _: [])
        expected, found = (forced_log_probs(translator.base, [example]) for translator in (exact, fast))
        agreeing += int((expected.argmax(-1) == found.argmax(-1)).sum())
        divergences += divergence(expected, found) * len(found)
        n_positions += len(found)
    references = [[clip.translation for clip in clips]]
    print(
        f"{fast.name}, {fast.arithmetic.padding} padding, {fast.arithmetic.precision}: the same best token at "
        f"{agreeing / n_positions:.1%} of {n_positions} positions, KL {divergences / n_positions:.4f}; "
        f"chrF {corpus_chrf(ours, references).score:.1f} against {corpus_chrf(theirs, references).score:.1f}"
    )


if __name__ == "__main__":
    with one_line_errors("check_fast_path"):
        main()
