from dataclasses import replace
from functools import partial

import pytest
import safetensors.torch
import torch
from conftest import TINY

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.passes import stream_passes
from espnet2_reina.scoring.latency import corpus_latency
from espnet2_reina.streaming import calibration
from espnet2_reina.streaming.engine import Track
from espnet2_reina.streaming.settings import PROFILES
from espnet2_reina.streaming.sweep import sweep, translate_offline
from espnet2_reina.streaming.thresholds import Calibration, choose_threshold

LIVE = PROFILES["live"]


def ladder(directions, thresholds, settings=LIVE):
    return Calibration(policy="p", directions=directions, settings=settings, latencies=[1, 3], thresholds=thresholds)


def test_the_best_fitting_calibration_is_used_and_every_misfit_is_reported():
    ladders = [
        ladder(["fr-en"], [9, 7], PROFILES["paper"]),
        ladder(["es-en", "fr-en"], [4, 2]),
        ladder(["fr-en"], [6, 4]),
    ]
    choose = partial(choose_threshold, ladders, "p")
    assert choose("fr-en", LIVE, 2) == (5, [])
    assert choose("es-en", LIVE, 1.5) == (3.5, [])
    assert choose("fr-en", PROFILES["paper"], 2) == (8, [])
    threshold, notes = choose("de-en", LIVE.adjusted(chunk=1), 5)
    assert threshold == 2
    assert [cause in note for cause, note in zip(["1 s chunks", "de-en", "out of reach"], notes, strict=True)] == [
        True
    ] * 3
    with pytest.raises(UserError, match="no calibration"):
        choose_threshold(ladders, "other", "fr-en", LIVE, 2)


def test_a_calibrated_threshold_streams_at_its_latency(tiny, clips, monkeypatch):
    monkeypatch.setattr(calibration, "CLIPS_FOR_OWN_LADDER", 2)
    engine, policy = tiny.engine(), tiny.policy("edatt")
    clips = [replace(c, translation=t) for c, t in zip(clips, translate_offline(engine, clips, ""), strict=True)]
    passes = stream_passes(tiny.base, clips, partial(chunk_cuts, chunk=0.5), "")
    ladders = calibration.calibrate(engine, {"edatt": policy}, clips, passes)
    assert [found.directions for found in ladders] == [["es-en", "fr-en"], ["es-en"], ["fr-en"]]

    pooled = ladders[0]
    assert pooled.latencies[0] < 1.5 < 2.5 < pooled.latencies[-1]
    rows = sweep(engine, clips, lambda _: [Track(policy, threshold) for threshold in pooled.thresholds], "")
    measured = [corpus_latency(instances)["LAAL"] / 1000 for instances in zip(*rows, strict=True)]
    assert measured == pytest.approx(pooled.latencies, abs=0.2)


FORMAT_1 = """
format_version: 1
base_model: openai/whisper-tiny
profile: live
components:
  encoder: whisper
  encoder_conf: {}
  decoder: whisper
  decoder_conf: {}
  policy_network: transformer
  policy_network_conf: {width: 4, layers: 1, heads: 4, input_dropout: 0.4, output: logit}
  policy_loss: reina
  policy_loss_conf: {monotonicity_weight: 1.0, slack: 0.5, l2_weight: 0.05}
calibrations:
- policy: reina
  directions: [fr-en]
  settings: {chunk: 0.5, beam: 1, patience: 3, padding: condensed}
  latencies: [1.0, 3.0]
  thresholds: [2.0, 0.0]
"""
FORMAT_1_SHAPES = {
    "input_norm.": (384,),
    "project.": (4, 384),
    "layers.0.self_attn.in_proj_": (12, 4),
    "layers.0.self_attn.out_proj.": (4, 4),
    "layers.0.linear1.": (16, 4),
    "layers.0.linear2.": (4, 16),
    "layers.0.norm1.": (4,),
    "layers.0.norm2.": (4,),
    "head.": (1, 4),
}


def test_a_packed_model_of_format_1_opens(tmp_path, clips):
    """Users have such folders. Never change this one: add a migration instead."""
    (tmp_path / "model.yaml").write_text(FORMAT_1)
    (tmp_path / "base").symlink_to(Checkpoint(TINY).folder)
    weights = {f"{name}weight": torch.zeros(shape) for name, shape in FORMAT_1_SHAPES.items()}
    weights |= {f"{name}bias": torch.ones(shape[0]) for name, shape in FORMAT_1_SHAPES.items()}
    safetensors.torch.save_file(weights, tmp_path / "policy.safetensors")
    translator, audio = StreamingTranslator.from_pretrained(tmp_path), clips[0].read()
    # The score is always 1, which lies between the two thresholds.
    assert next(translator.stream("fr", latency=1).play(audio)).delay < audio.seconds
    assert next(translator.stream("fr", latency=3).play(audio)).delay == audio.seconds
