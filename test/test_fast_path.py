"""The graphs, int8 and frozen padding, against the model that they are derived from."""

import pytest
import safetensors.torch
import torch
from conftest import BASE, TINY, timed

from espnet2_reina import StreamingTranslator, UserError, assets
from espnet2_reina.models import frozen_padding
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.passes import make_example
from espnet2_reina.runtime import loading
from espnet2_reina.runtime.graphs import Session
from espnet2_reina.runtime.loading import divergence, forced_log_probs
from espnet2_reina.runtime.quantising import Int8Projection
from espnet2_reina.runtime.tracing import trace
from espnet2_reina.streaming.sweep import sweep


def load(model, **options):
    return StreamingTranslator.from_pretrained(model, device="cpu", **options)


@pytest.fixture(scope="module")
def base():
    return load(BASE)


@pytest.mark.parametrize("beam", [1, 3])
def test_the_graphs_give_the_words_of_the_torch_modules(tiny, clips, beam):
    in_torch = load(TINY, padding="condensed", precision="fp32")
    assert tiny.base.has_graphs and not in_torch.base.has_graphs
    ours, theirs = (timed(own.stream("fr", beam=beam).play(clips[0].read())) for own in (tiny, in_torch))
    assert ours == theirs


def test_the_default_path_of_whisper_base_stays_close_to_padded_fp32(base, clips):
    assert base.arithmetic == ("condensed", "fp32")
    examples = [make_example(base.base.tokenizer, clip, lambda _: []) for clip in clips]
    exact, fast = (forced_log_probs(own.base, examples) for own in (load(BASE, padding="full", precision="fp32"), base))
    assert 0 < divergence(exact, fast) < 0.01


def test_int8_gives_the_same_words_alone_and_in_a_batch(clips):
    base = load(TINY, padding="condensed", precision="int8")
    engine = base.engine()
    rows = sweep(engine, clips, lambda c: [base.track("reina", None, engine.settings, s, None) for s in (1, 2)], "")
    for clip, (_, batched) in zip(clips, rows, strict=True):
        assert batched.prediction.split() == list(base.stream(clip.src_lang, latency=2).play(clip.read()))


def test_int8_survives_huge_channels_and_huge_frames(tmp_path):
    torch.manual_seed(0)
    weight, inputs = torch.randn(96, 128), torch.randn(2, 40, 128)
    inputs[..., 7] *= 100
    weight[:, 7] /= 100
    project = Int8Projection({id(weight): inputs.abs().amax((0, 1))})
    inputs[0, 3] *= 1000
    trace(lambda rows: [project(rows, weight, None)], [3], None, tmp_path / "linear.onnx")
    (found,), exact = (session := Session(tmp_path / "linear.onnx"))(inputs), inputs @ weight.T
    assert ((found - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.03
    assert session(inputs[1:, :9])[0].equal(found[1:, :9])


def test_a_checkpoint_on_which_the_fast_path_disagrees_gets_the_exact_one(tmp_path, monkeypatch):
    """This encoder gives the padding's late positions a meaning that no merged group can stand for."""
    monkeypatch.setattr(loading, "NARROWEST_CONDENSED", 0)
    monkeypatch.setattr(loading, "N_CHECKED", 1)
    Checkpoint(TINY).copy_to(tmp_path / "tuned")
    assert load(tmp_path / "tuned").arithmetic.padding == "condensed"
    weights = safetensors.torch.load((path := tmp_path / "tuned/model.safetensors").read_bytes())
    weights["model.encoder.embed_positions.weight"][400:] = torch.randn(1100, 384, generator=torch.Generator()) * 2
    for layer in range(4):
        weights[f"model.decoder.layers.{layer}.encoder_attn.q_proj.weight"] *= 3
    safetensors.torch.save_file(weights, path)
    monkeypatch.setattr(loading, "NARROWEST_INT8", 0)
    monkeypatch.setattr(assets, "assets_folder", lambda: tmp_path)
    assert load(tmp_path / "tuned").arithmetic == ("full", "fp32")
    assert len(list(tmp_path.glob("*/encoder.onnx"))) == len(list(tmp_path.glob("*/decoder.onnx"))) == 1


@pytest.mark.parametrize("model", [TINY, BASE])
def test_fitted_padding_is_closer_to_full_padding_than_the_probes_are(model, clips, tmp_path, monkeypatch):
    def states(padding):
        encoding = Components().with_padding(padding).build_base(Checkpoint(model)).encode([waveform])
        return encoding.states[0, : encoding.audio_frames[0]]

    waveform = torch.from_numpy(clips[0].read().samples)
    exact, fitted = states("full"), states("condensed")
    monkeypatch.setattr(frozen_padding, "FITTED", tmp_path)
    assert (fitted - exact).norm() < 0.9 * (states("condensed") - exact).norm()


def test_a_tiny_with_no_fitted_padding_and_the_paper_profile_are_exact_by_default(tmp_path, monkeypatch):
    assert load(TINY).arithmetic == ("condensed", "fp32")
    monkeypatch.setattr(frozen_padding, "FITTED", tmp_path)
    assert load(TINY).arithmetic == load(BASE, profile="paper").arithmetic == ("full", "fp32")
    for options, cause in (({"precision": "int4"}, "no precision"), ({"padding": "none"}, "no padding")):
        with pytest.raises(UserError, match=cause):
            load(TINY, **options)


def test_an_encoder_that_learns_does_not_use_padding_frozen_from_its_old_weights(clips):
    encoder, waveform = Components().build_base(Checkpoint(TINY)).encoder, torch.from_numpy(clips[0].read().samples)
    assert encoder([waveform]).states.shape[1] == encoder.n_frames(len(waveform) / 16000) < 300
    assert encoder.requires_grad_()([waveform]).states.shape[1] == 1500


def test_padding_from_the_probes_stands_for_every_frame(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(frozen_padding, "FITTED", tmp_path)
    encoding = Components().build_base(Checkpoint(TINY)).encode([torch.from_numpy(clips[0].read().samples)])
    assert encoding.key_bias.exp().sum() == pytest.approx(1500)


def test_a_new_decoder_never_learns_from_frozen_padding(tokens):
    components = Components(decoder="tagged", decoder_conf={"width": 8, "layers": 1, "heads": 1})
    assert components.build_base(Checkpoint(TINY, tokens)).encoder.frozen is None


def test_a_folder_that_was_being_derived_when_its_job_died_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "assets_folder", lambda: tmp_path)
    with pytest.raises(ZeroDivisionError):
        assets.derived("a", lambda folder: (folder / "half").touch() or 1 / 0)
    assert [path.name for path in assets.derived("a", lambda folder: (folder / "whole").touch()).iterdir()] == ["whole"]
