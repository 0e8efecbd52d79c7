"""The paper's model: its parts, and what it takes to open it again."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import safetensors.torch
import torch
from conftest import REINASTREAM
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.config import read_yaml
from espnet2_reina.data.tagged_tokenizer import TaggedTokenizer, Tags, mistral_pieces, train_pieces, write_tokenizer
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.export import export_base
from espnet2_reina.models.interfaces import causal_layout
from espnet2_reina.streaming.state import Word, joined

CONF = Path(__file__).parents[1] / "conf"
seeded = settings(max_examples=25, deadline=None, derandomize=True)


def noise(n_samples):
    return 0.1 * torch.randn(n_samples, generator=torch.Generator().manual_seed(n_samples))


@pytest.fixture(scope="module")
def base(micro_whisper, tokens):
    torch.manual_seed(0)
    base = Components.pick(REINASTREAM).build_base(Checkpoint(str(micro_whisper), tokens))
    base.encoder.time_code.phase.add_(1)  # as training would
    return base


@pytest.fixture(scope="module")
def exported(tmp_path_factory, base, micro_whisper):
    folder = tmp_path_factory.mktemp("exported")
    export_base(folder, base, Checkpoint(str(micro_whisper)), Components.pick(REINASTREAM).base_description())
    return folder


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistral")
    write_tokenizer(folder, mistral_pieces(), Tags().extended(["de", "en", "es", "fr"], ["en-de"]))
    return folder


def test_the_papers_configs_have_the_papers_sizes(micro_whisper, mistral, monkeypatch):
    medium = Checkpoint(str(micro_whisper), mistral)
    medium.config |= {"d_model": 1024, "encoder_layers": 24, "encoder_attention_heads": 16, "encoder_ffn_dim": 4096}
    monkeypatch.setattr(medium, "load_into", lambda *arguments: None)
    components = Components.pick(read_yaml(CONF / "train_offline_paper.yaml"))
    base = components.build_base(medium)
    with torch.device("meta"):
        text_encoder = components.build_text_encoder(medium, base)
        policy = Components.pick(read_yaml(CONF / "train_policy_paper.yaml")).build_policy_network(base)
    parts = (base.encoder, base.decoder, text_encoder, policy)
    assert [round(sum(w.numel() for w in part.parameters()) / 1e6) for part in parts] == [307, 101, 38, 6]


@seeded
@given(st.lists(st.integers(1, 9000), min_size=2, max_size=4), st.floats(0, 30))
def test_unpadded_audio_is_encoded_alike_alone_and_in_a_batch(base, lengths, click):
    # A click at the very end is loudest in the frames past the audio, which only a batch computes.
    waveforms = [torch.cat([1e-5 * noise(n), torch.tensor([click])]) for n in lengths]
    together = base.encoder(waveforms)
    for row, waveform in enumerate(waveforms):
        (alone,) = base.encoder([waveform]).states
        assert len(alone) == together.audio_frames[row] == -(-len(waveform) // 320)
        assert together.key_bias[row].isfinite().sum() == len(alone)
        torch.testing.assert_close(together.states[row, : len(alone)], alone, atol=1e-4, rtol=0)


def test_the_time_code_is_added_to_the_encoders_output(base, micro_whisper):
    plain = Components(encoder_conf={"padding": "none"}).build_base(Checkpoint(str(micro_whisper)))
    (added,) = base.encoder([noise(16000)]).states - plain.encoder([noise(16000)]).states
    angles = torch.arange(50)[:, None] / 50 * base.encoder.time_code.frequency + base.encoder.time_code.phase
    torch.testing.assert_close(added[:, 0], angles[:, 0])
    torch.testing.assert_close(added[:, 1:], angles[:, 1:].sin())


def test_half_precision_leaves_the_time_code_exact(exported, base):
    halved = StreamingTranslator.from_pretrained(exported, device="cpu", precision="bf16").base
    assert torch.equal(halved.encoder.time_code(torch.tensor([29.0])), base.encoder.time_code(torch.tensor([29.0])))
    (forced,), (exact,) = (model.force([noise(8000)], [(5,)], [[6, 7]]) for model in (halved, base))
    torch.testing.assert_close(forced.log_prob, exact.log_prob, atol=0.1, rtol=0)


def test_training_and_cached_decoding_compute_the_same_states(base):
    encoding = base.encoder([noise(8000), noise(3000)])
    tokens = torch.arange(10, 22).view(2, 6)
    positions, visible = causal_layout(tokens)
    cache = base.decoder.start(encoding)
    steps = [base.decoder(tokens[:, [n]], positions[:, [n]], visible[:, [n], : n + 1], cache)[0] for n in range(6)]
    torch.testing.assert_close(torch.cat(steps, 1), base.decoder.training_states(tokens, encoding))


def test_mistrals_tokenizer_gets_tags_above_its_vocabulary(mistral):
    tokenizer = TaggedTokenizer(mistral)
    assert (tokenizer.size, tokenizer.end, tokenizer.prompt("en", "de")) == (32004, 2, (32000,))
    assert tokenizer.banned == [0, 1, 32000, 32001, 32002, 32003]
    with pytest.raises(UserError, match="not trained on de-en speech; it knows en-de"):
        tokenizer.prompt("de", "en")


@seeded
@given(st.lists(st.sampled_from(["<s>", "</s>", "<en>", "Grüße", "42,", "東京", "½", "🙂", "l'été"]), min_size=1))
def test_any_text_survives_either_tokenizer_and_stays_text(mistral, tokens, words):
    for tokenizer in map(TaggedTokenizer, (mistral, tokens)):
        encoded = tokenizer.encode(" ".join(words))
        assert tokenizer.decode(encoded).split() == words
        # However the search parts the tokens at the starts of words, the pieces make up the text.
        starts = [n for n, token in enumerate(encoded) if token in tokenizer.word_starts]
        released = [tokenizer.words(encoded[first:last], encoded[:first]) for first, last in pairwise([*starts, None])]
        if "東京" not in words:
            assert released == [[(" ", word)] for word in words]
        assert [unit for units in released for _, unit in units] == " ".join(words).replace("東", "東 ").split()
        assert joined(Word(unit, 0, space) for units in released for space, unit in units) == " " + " ".join(words)
        assert not {*encoded} & {*tokenizer.banned, tokenizer.end}


def test_an_exported_base_opens_under_any_profile_with_the_same_output(exported, base):
    (expected,) = base.force([noise(8000)], [base.tokenizer.prompt("fr", "en")], [[6, 7]])
    for profile in ("live", "paper"):
        translator = StreamingTranslator.from_pretrained(exported, profile=profile, device="cpu")
        (found,) = translator.base.force([noise(8000)], [translator.base.tokenizer.prompt("fr", "en")], [[6, 7]])
        assert torch.equal(found.log_prob, expected.log_prob)
        assert "no padding" in str(translator.engine().settings)
    with pytest.raises(UserError, match="no calibration"):  # Whisper's thresholds would mean nothing here
        translator.stream("fr", policy="edatt")


def test_its_graphs_compute_what_its_modules_do(exported, base, monkeypatch):
    monkeypatch.setattr("espnet2_reina.runtime.loading.NARROWEST_GRAPH", 0)
    traced = StreamingTranslator.from_pretrained(exported, device="cpu").base
    rows = [noise(8000), noise(3333)], [base.tokenizer.prompt("fr", "en")] * 2, [[6, 7], [8]]
    assert traced.has_graphs
    for found, expected in zip(traced.force(*rows), base.force(*rows), strict=True):
        # Logarithms of small shares magnify rounding.
        torch.testing.assert_close(vars(found).pop("focus"), vars(expected).pop("focus"), atol=1e-2, rtol=0)
        torch.testing.assert_close(vars(found), vars(expected), atol=1e-4, rtol=0)


def test_an_added_language_changes_nothing_that_was_trained(exported, base, tmp_path):
    write_tokenizer(tmp_path, base.tokenizer.pieces, base.tokenizer.tags.extended(["de"], ["fr-de"]))
    grown = Components().build_base(Checkpoint(str(exported), tmp_path))
    assert grown.tokenizer.prompt("fr", "de") == (base.tokenizer.size,)
    prompt = base.tokenizer.prompt("fr", "en")
    assert grown.tokenizer.prompt("fr", "en") == prompt
    before, after = (m.decoder.logits(m.force([noise(8000)], [prompt], [[6, 7]])[0].states) for m in (base, grown))
    torch.testing.assert_close(after[:, :-1], before)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"decoder_conf": {"heads": 4}}, "decoder_conf has heads: 2, not 4"),  # the same shapes, and another model
        ({"decoder_conf": {"layers": 3}}, "layers: 2, not 3"),
        ({"encoder_conf": {"padding": "full"}}, "padding: none, not full"),
    ],
)
def test_components_that_do_not_fit_a_trained_base_are_refused(exported, config, cause):
    with pytest.raises(UserError, match=f"do not fit.*{cause}"):
        Components.pick(config).build_base(Checkpoint(str(exported)))


def test_another_tokenizer_or_a_missing_weight_is_refused(exported, base, tmp_path):
    write_tokenizer(tmp_path, train_pieces(["other words"], 300), base.tokenizer.tags)
    with pytest.raises(UserError, match="another tokenizer"):
        Components().build_base(Checkpoint(str(exported), tmp_path))
    damaged = shutil.copytree(exported, tmp_path / "damaged")
    weights = safetensors.torch.load_file(exported / "model.safetensors")
    del weights["model.encoder.time_code.phase"]
    safetensors.torch.save_file(weights, damaged / "model.safetensors")
    with pytest.raises(UserError, match=r"do not fit.*time_code\.phase"):
        StreamingTranslator.from_pretrained(damaged)


FORMAT_2 = """
format_version: 2
base_model: openai/whisper-tiny
profile: paper
components:
  encoder: whisper
  encoder_conf: {padding: none, margin: 25, representatives: 48, position_code: time2vec}
  decoder: tagged
  decoder_conf: {width: 4, layers: 1, heads: 2, dropout: 0.1, attention_layer: null}
  policy_network: transformer
  policy_network_conf: {width: 4, layers: 1, heads: 2}
  policy_loss: reina
  policy_loss_conf: {}
networks: [reina]
calibrations:
- policy: reina
  directions: [en-de]
  settings: {chunk: 0.25, beam: 3, patience: 3, padding: none}
  latencies: [2.0]
  thresholds: [0.0]
  average_laggings: [1.5]
  options: {}
"""


def format_2_weights():
    def attention(name, width):
        return {f"{name}_layer_norm.": (width,)} | {f"{name}.{p}_proj.": (width, width) for p in ("q", "k", "v", "out")}

    def layer(width, hidden):
        feed_forward = {"fc1.": (hidden, width), "fc2.": (width, hidden), "final_layer_norm.": (width,)}
        return attention("self_attn", width) | feed_forward

    def filled(prefix, shapes):
        tables = ("k_proj.", "embed_positions.", "embed_tokens.", "output.")
        biases = {f"{name}bias": shape[:1] for name, shape in shapes.items() if not name.endswith(tables)}
        return {prefix + name: shape for name, shape in ({f"{n}weight": s for n, s in shapes.items()} | biases).items()}

    encoder = {"conv1.": (6, 80, 3), "conv2.": (6, 6, 3), "embed_positions.": (1500, 6), "layer_norm.": (6,)}
    decoder = {"embed_tokens.": (32002, 4), "output.": (32002, 4), "speech_projection.": (4, 6), "layer_norm.": (4,)}
    base = filled("model.encoder.", encoder) | filled("model.encoder.layers.0.", layer(6, 8))
    base |= {"model.encoder.time_code.frequency": (6,), "model.encoder.time_code.phase": (6,)}
    base |= filled("model.decoder.", decoder)
    base |= filled("model.decoder.layers.0.", layer(4, 16) | attention("encoder_attn", 4))
    policy_layer = {"self_attn.in_proj_": (12, 4), "self_attn.out_proj.": (4, 4), "norm1.": (4,), "norm2.": (4,)}
    policy = filled("", {"input_norm.": (4,), "head.": (1, 4)})
    policy |= filled("layers.0.", policy_layer | {"linear1.": (16, 4), "linear2.": (4, 16)})
    return (
        {
            name: (len(name) + torch.arange(torch.Size(shape).numel()) ** 2 % 97).sin().view(shape)
            for name, shape in shapes.items()
        }
        for shapes in (base, policy)
    )


def test_a_packed_model_of_format_2_opens_and_computes_what_it_did(tmp_path):
    """Users have such folders. Never change this one: add a migration instead."""
    (tmp_path / "model.yaml").write_text(FORMAT_2)
    (base := tmp_path / "base").mkdir()
    config = {"model_type": "reinastream", "d_model": 6, "num_mel_bins": 80, "max_source_positions": 1500}
    config |= {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 8}
    described = {k: v for k, v in read_yaml(tmp_path / "model.yaml")["components"].items() if "coder" in k}
    described |= {"text_encoder": "t5", "text_encoder_conf": {"layers": 1, "heads": 2, "dropout": 0.1}}
    (base / "config.json").write_text(json.dumps(config | {"components": described}))
    (base / "tokenizer.model").write_bytes(mistral_pieces())
    (base / "tags.yaml").write_text("languages: [en, de]\ndirections: [en-de]\n")
    for weights, path in zip(format_2_weights(), (base / "model", tmp_path / "policy"), strict=True):
        safetensors.torch.save_file(weights, path.with_suffix(".safetensors"))

    translator = StreamingTranslator.from_pretrained(tmp_path, device="cpu")
    translator.stream("en", "de")
    assert not translator.notes
    prompt = translator.base.tokenizer.prompt("en", "de")
    (forced,) = translator.base.force([(torch.arange(8000) / 9).sin()], [prompt], [[6, 7, 8]])
    assert forced.log_prob.tolist() == pytest.approx([-10.740, -9.451, -9.508], abs=1e-3)
