"""Fit a checkpoint's frozen padding so that it acts on real speech as the full padding does, and put it in the package.

Usage: tools/venv/bin/python tools/fit_padding.py MODEL MANIFEST... [--clips N] [--steps N]
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.audio import SAMPLE_RATE
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.errors import UserError
from espnet2_reina.models.base_model import BaseModel
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.frozen_padding import FrozenPadding, fitted_path
from espnet2_reina.models.whisper_encoder import WhisperEncoder
from espnet2_reina.progress import progress
from espnet2_reina.streaming.sweep import translate_offline
from espnet2_reina.streaming.translator import StreamingTranslator

LEARNING_RATE = 0.01
SHARE_CUT_SHORT = 0.3  # a stream's windows end in mid-speech
MOST_TOKENS = 40


class Target(NamedTuple):
    waveform: Tensor
    tokens: Tensor
    states: tuple[Tensor, Tensor]


def states(base: BaseModel, waveform: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The encoder's on the audio, and the decoder's."""
    encoding = base.encoder([waveform])
    return encoding.states[0, : encoding.audio_frames[0]].clone(), base.decoder.training_states(tokens, encoding)


def targets(checkpoint: Checkpoint, clips: Sequence[Utterance]) -> Iterator[Target]:
    exact = Components().with_padding("full").build_base(checkpoint)
    engine = StreamingTranslator.from_pretrained(checkpoint.name, padding="condensed").engine()
    for clip, translation in zip(clips, translate_offline(engine, clips, "padded passes"), strict=True):
        waveform, prompt = torch.from_numpy(clip.read().for_model()), exact.tokenizer.prompt(clip.src_lang, "en")
        if random.random() < SHARE_CUT_SHORT:
            waveform = waveform[: round(random.uniform(SAMPLE_RATE, len(waveform)))]
        tokens = torch.tensor([[*prompt, *exact.tokenizer.encode(translation)[:MOST_TOKENS]]])
        yield Target(waveform, tokens, states(exact, waveform, tokens))


def fit(base: BaseModel, examples: Sequence[Target], n_steps: int) -> FrozenPadding:
    encoder = base.encoder
    assert isinstance(encoder, WhisperEncoder) and encoder.frozen
    start = encoder.frozen
    # Each head's keys and values move in units of their own spread.
    units = {name: getattr(start, name).std(-2, keepdim=True).mean(-1, True) for name in ("keys", "values", "states")}
    units |= {"key_offsets": 1.0, "state_offsets": 1.0}
    moves = {name: torch.zeros_like(getattr(start, name), requires_grad=True) for name in units}
    optimiser = torch.optim.Adam(moves.values(), betas=(0.9, 0.98), eps=1e-12)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, n_steps, pct_start=0.05, cycle_momentum=False
    )
    with progress("fitting", n_steps, "step") as bar:
        for example in random.choices(examples, k=n_steps):
            encoder.frozen = replace(start, **{n: getattr(start, n) + units[n] * moves[n] for n in moves})
            pairs = zip(states(base, example.waveform, example.tokens), example.states, strict=True)
            # In logs, so that the two kinds of state, and all clips, count alike.
            torch.stack([(found - expected).square().mean().log() for found, expected in pairs]).sum().backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            bar.update()
    return encoder.frozen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--clips", type=int, default=240, help="drawn at random, as many from each manifest")
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()

    random.seed(0)
    checkpoint, each = Checkpoint(args.model), args.clips // len(args.manifests)
    clips = [clip for own in map(read_manifest, args.manifests) for clip in random.sample(own, min(each, len(own)))]
    # The fit starts from the probes' padding, never from an earlier fit.
    fitted_path(checkpoint).unlink(missing_ok=True)
    if not (base := Components().build_base(checkpoint)).encoder.frozen:
        raise UserError(f"{args.model} has no frozen padding; only whisper-tiny and whisper-base do")
    fit(base, list(targets(checkpoint, clips)), args.steps).write(fitted_path(checkpoint))


if __name__ == "__main__":
    with one_line_errors("fit_padding"):
        main()
