from dataclasses import replace
from functools import partial

import pytest
import safetensors.torch
import torch
from conftest import TINY, TINY_OPTIONS

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.passes import stream_passes
from espnet2_reina.scoring.latency import corpus_latency
from espnet2_reina.streaming import calibration
from espnet2_reina.streaming.evaluation import bracketing_points
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.policies.base import AbsPolicy
from espnet2_reina.streaming.settings import PROFILES
from espnet2_reina.streaming.state import Track
from espnet2_reina.streaming.sweep import sweep, translate_offline
from espnet2_reina.streaming.thresholds import Calibration, choose_threshold, superseded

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
    policy = policy.with_options(pooled.options)
    rows = sweep(engine, clips, lambda _: [Track(policy, threshold) for threshold in pooled.thresholds], "")
    measured = [corpus_latency(instances)["LAAL"] / 1000 for instances in zip(*rows, strict=True)]
    assert measured == pytest.approx(pooled.latencies, abs=0.2)


def test_tuning_picks_the_options_that_write_fewest_wrong_tokens(tiny, clips):
    class Informed(AbsPolicy):
        tunable = {"sign": (-1, 1, 0)}

        def scores(self, hypotheses):
            return [self.sign * (cut.top_token != cut.label).float() - cut.heard_samples / 1e5 for cut in hypotheses]

    labelled = [
        replace(c, translation=t) for c, t in zip(clips, translate_offline(tiny.engine(), clips, ""), strict=True)
    ]
    passes = stream_passes(tiny.base, labelled, partial(chunk_cuts, chunk=0.5), "")
    assert calibration.tune({"p": Informed(tiny.base, None)}, passes, end_token=-1)["p"].options == {"sign": 1}


def test_a_new_calibration_takes_over_its_directions_and_leaves_the_rest():
    old = [ladder(["es-en", "fr-en"], [4, 2]), ladder(["fr-en"], [6, 4]), ladder(["fr-en"], [9, 7], PROFILES["paper"])]
    choose = partial(choose_threshold, superseded(old, [ladder(["de-en", "fr-en", "it-en"], [1, 0])]), "p")
    assert [choose(direction, LIVE, 1)[0] for direction in ("fr-en", "es-en")] == [1, 4]
    assert choose("fr-en", PROFILES["paper"], 1)[0] == 9


def test_points_are_added_outside_pinned_bounds():
    lagging = ladder(["fr-en"], [4, 2]).model_copy(update={"latencies": [1, 5], "average_laggings": [0, 4]})
    low, high = bracketing_points([lagging], LIVE, {"fr-en": (1, 2), "de-en": (1.5, 3)}, "AL")
    assert 1.5 < low.latency < 1 + 1 and 1 + 3 < high.latency < 5


def test_the_command_calibrates_plain_whisper_on_clips_without_translations(clips, tmp_path, reina):
    manifest, model = tmp_path / "clips.tsv", tmp_path / "my model"
    manifest.write_text("id\taudio\tsrc_lang\n" + "".join(f"{c.id}\t{c.audio}\t{c.src_lang}\n" for c in clips[:2]))
    printed = reina("calibrate", manifest, *TINY_OPTIONS, "--policy", "wait-k", "--latency", "2,60", "--output", model)
    (row,) = printed.out.splitlines()[1:]
    assert "reaches only" in printed.err
    translator = StreamingTranslator.from_pretrained(model)
    track = translator.track("wait-k", "fr-en", LIVE, 2, None)
    assert row.split("\t") == ["wait-k", "es-en,fr-en", "2", f"{track.threshold:g}"]
    assert track.policy.unit_seconds == translator.calibrations[0].options["unit_seconds"]
    assert translator.stream("fr").finish() == []  # the thresholds that came with Whisper are still there

    with pytest.raises(SystemExit, match="is in use"):
        reina("calibrate", manifest, "--model", TINY, "--output", model)
    reina(
        "calibrate",
        manifest,
        "--model",
        model,
        "--policy",
        "local-agreement",
        "--output",
        model,
        "--padding",
        "condensed",
    )
    assert [found.policy for found in PackedModel.open(model).calibrations[:2]] == ["local-agreement", "wait-k"]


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


FORMAT_3 = FORMAT_1.replace("version: 1", "version: 3").replace("condensed}", "condensed, safeguards: true}")
FORMAT_4 = FORMAT_3.replace("version: 3", "version: 4\nbase_digest: 09f7887ab9b6")


@pytest.mark.parametrize("description", [FORMAT_1, FORMAT_3, FORMAT_4], ids=["1", "3", "4"])
def test_a_packed_model_of_a_released_format_opens(tmp_path, clips, description):
    """Users have such folders. Never change these: add a migration instead."""
    (tmp_path / "model.yaml").write_text(description)
    (tmp_path / "base").symlink_to(Checkpoint(TINY).folder)
    weights = {f"{name}weight": torch.zeros(shape) for name, shape in FORMAT_1_SHAPES.items()}
    weights |= {f"{name}bias": torch.ones(shape[0]) for name, shape in FORMAT_1_SHAPES.items()}
    safetensors.torch.save_file(weights, tmp_path / "policy.safetensors")
    translator, audio = StreamingTranslator.from_pretrained(tmp_path), clips[0].read()
    # The score is always 1, which lies between the two thresholds.
    assert next(translator.stream("fr", latency=1).play(audio)).delay < audio.seconds
    assert next(translator.stream("fr", latency=3).play(audio)).delay == audio.seconds
