import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import TINY
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.models.builder import Components
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.models.condensed_padding import PaddingPlan
from espnet2_reina.streaming.prefix_tree import PrefixTree


@pytest.fixture(scope="module")
def padded():
    return StreamingTranslator.from_pretrained(TINY, profile="paper", device="cpu")


@pytest.fixture(scope="module")
def hugging_face():
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(TINY, attn_implementation="eager").eval()

    def features(waveform):
        return WhisperFeatureExtractor()(waveform.numpy(), sampling_rate=16000, return_tensors="pt").input_features

    return model, features


def inputs(base, clip):
    prompt = base.tokenizer.prompt(clip.src_lang, "en")
    return torch.from_numpy(clip.read().for_model()), prompt, base.tokenizer.label(clip.translation, prompt)


def force(base, rows):
    return base.force(*zip(*rows, strict=True))


@pytest.mark.parametrize("n_samples", [None, 480000, 100])
@torch.no_grad()
def test_fully_padded_logits_and_attention_match_hugging_face(padded, hugging_face, clips, n_samples):
    model, features = hugging_face
    waveform, prompt, label = inputs(padded.base, clips[0])
    waveform = waveform.repeat(12)[:n_samples] if n_samples else waveform
    tokens = torch.tensor([[*prompt, *label[:-1]]])
    theirs = model(features(waveform), decoder_input_ids=tokens, output_attentions=True)

    (ours,) = force(padded.base, [(waveform, prompt, label)])

    assert (padded.base.decoder.logits(ours.states) - theirs.logits[0, 3:]).abs().max() < 1e-3
    heads = [theirs.cross_attentions[layer][0, head] for layer, head in model.generation_config.alignment_heads]
    attention = torch.stack(heads).mean(0)[3:, : ours.attention.shape[1]]
    torch.testing.assert_close(ours.attention, attention, atol=1e-4, rtol=0)


def test_offline_greedy_text_matches_hugging_face(padded, hugging_face, clips):
    model, features = hugging_face
    audio = clips[0].read()
    theirs = model.generate(features(torch.from_numpy(audio.samples)), language="fr", task="translate")
    ours = padded.stream("fr", policy="offline", beam=1).play(audio)
    assert list(ours) == padded.base.tokenizer.decode(theirs[0].tolist()).split()


def test_results_do_not_depend_on_the_batch(tiny, clips):
    rows = [inputs(tiny.base, clip) for clip in clips]
    rows += [(rows[0][0][:777], *rows[1][1:]), (rows[0][0].repeat(12)[:479000] * 0.01, *rows[2][1:])]
    for row, together in zip(rows, force(tiny.base, rows), strict=True):
        (alone,) = force(tiny.base, [row])
        torch.testing.assert_close(together.log_prob, alone.log_prob, atol=1e-3, rtol=0)
        torch.testing.assert_close(together.attention, alone.attention, atol=1e-4, rtol=0)


def test_a_tree_of_cached_prefixes_equals_separate_passes(tiny, clips):
    base = tiny.base
    rows = [inputs(base, clip) for clip in clips[:2]]
    tree = PrefixTree(base, base.encoder([waveform for waveform, _, _ in rows]))
    waveform, prompt, label = rows[1]
    branches = [label[:6], [*label[:2], 42, 43, 44, 45]]
    tree.grow({0: [rows[0][1]], 1: [(*prompt, *label[:1])]})
    for length in (3, 4, 5):
        tree.grow({1: [(*prompt, *branch[:length]) for branch in branches]})
    for branch in branches:
        cached = tree.evidence(1, (*prompt, *branch[:5]), len(prompt))
        (whole,) = force(base, [(waveform, prompt, branch)])
        torch.testing.assert_close(cached.states, whole.states, atol=2e-3, rtol=0)
        torch.testing.assert_close(cached.attention, whole.attention, atol=1e-4, rtol=0)


def test_condensed_padding_stays_close_to_full_padding_at_every_length(clips):
    """Evenly spaced representatives fail this at 1 s, with a divergence near 2."""
    checkpoint = Checkpoint("openai/whisper-base")
    condensed, full = (Components().with_padding(kind).build_base(checkpoint) for kind in ("condensed", "full"))
    waveform, prompt, label = inputs(full, clips[0])
    for seconds in (0.5, 1, 1.5, 2, 3):
        row = (waveform[: int(16000 * seconds)], prompt, label[:6])
        ours, exact = (base.log_probs(force(base, [row])[0].states) for base in (condensed, full))
        assert (exact.exp() * (exact - ours)).sum(-1).mean() < 0.15
    assert condensed.encoder.n_frames(2) < 200


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 120), st.integers(1, 20), st.integers(0, 99))
def test_a_layout_stands_for_every_frame_once(kept, n_groups, seed):
    plan = PaddingPlan.cluster(np.random.default_rng(seed).normal(size=(100, 4)).astype(np.float32), n_groups)
    positions, counts = plan.layout(kept)
    assert counts.sum() == 100
    assert (np.diff(positions) > 0).all()
    assert positions[-1] == 99
    assert positions[:kept].tolist() == list(range(min(kept, 100)))


@pytest.fixture
def folder(tmp_path):
    for path in Checkpoint(TINY).files:
        shutil.copyfile(path, tmp_path / path.name)
    return tmp_path


def test_a_sharded_folder_loads_like_the_hub_model(tiny, folder):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    (folder / "model.safetensors").unlink()
    shard_of = {key: f"model-{number % 2}.safetensors" for number, key in enumerate(weights)}
    for shard in set(shard_of.values()):
        safetensors.torch.save_file({key: weights[key] for key in weights if shard_of[key] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    loaded = StreamingTranslator.from_pretrained(folder, device="cpu")
    torch.testing.assert_close(loaded.base.state_dict(), tiny.base.state_dict(), atol=0, rtol=0)


def test_pickled_or_damaged_weights_are_refused(folder):
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match="damaged"):
        StreamingTranslator.from_pretrained(folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"lacks model\.safetensors"):
        StreamingTranslator.from_pretrained(folder)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"encoder": "os.system"}, "there is no encoder"),
        ({"encoder_conf": {"margn": 3}}, "margn"),
        ({"encoder_conf": {"margin": "wide"}}, "margin.*not an instance of int"),
        ({"decoder_conf": {"alignment_heads": [[9, 0]]}}, "no attention head"),
    ],
)
def test_bad_components_are_named(choice, cause):
    with pytest.raises(UserError, match=cause):
        Components.parse(choice).build_base(Checkpoint(TINY))


def test_special_tokens_in_a_reference_stay_text(tiny):
    tokenizer = tiny.base.tokenizer
    assert tokenizer.decode(tokenizer.encode("a <|endoftext|> b")) == " a <|endoftext|> b"
