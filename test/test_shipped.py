"""The policies that come with the package."""

import shutil

import numpy as np
import pytest
import safetensors.torch
from conftest import BASE, TINY, TINY_OPTIONS, Budget, run_tracks, unguarded

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.data.audio import Audio
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.streaming.packed import PackedModel
from espnet2_reina.streaming.shipped import FOR_ANY_WHISPER, SHIPPED, shipped_policy
from espnet2_reina.streaming.state import Track


@pytest.fixture
def tuned(tmp_path):
    """Whisper-tiny with one weight changed, under the stock one's name."""
    folder = tmp_path / "whisper-tiny"
    Checkpoint(TINY).copy_to(folder)
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights = weights | {"model.decoder.layer_norm.bias": weights["model.decoder.layer_norm.bias"] + 1e-3}
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights))
    return folder


@pytest.mark.parametrize("name", ["whisper-tiny", "whisper-base", "whisper-small", "any"])
def test_each_is_small_and_reaches_the_usual_latencies(name):
    assert sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) < 4e6
    (ladder,) = PackedModel.open(SHIPPED / name).calibrations
    assert ladder.policy == "reina" and ladder.reaches(1.5) and ladder.reaches(3)


def test_a_policy_is_found_by_the_weights_and_not_by_the_name(tuned, tmp_path):
    Checkpoint(BASE).copy_to(tmp_path / "mine")
    with (tmp_path / "mine/config.json").open("a") as config:
        config.write("\n")
    found = [shipped_policy(Checkpoint(str(name))) for name in (TINY, tmp_path / "mine", tuned)]
    assert found == [SHIPPED / "whisper-tiny", SHIPPED / "whisper-base", FOR_ANY_WHISPER]


def test_plain_whisper_streams_with_reina_and_waits_longer_when_asked_to(tiny, tuned, clips):
    other = StreamingTranslator.from_pretrained(tuned, device="cpu", padding="condensed", precision="fp32")
    for translator in (tiny, other):
        assert translator.default_policy() == "reina"
        soon, late = (
            np.mean([word.delay for c in clips[:2] for word in translator.stream(c.src_lang, latency=s).play(c.read())])
            for s in (1.5, 3)
        )
        assert soon + 0.3 < late
    assert any("not calibrated on" in note for note in other.notes)


def test_a_policy_is_refused_on_another_base_unless_it_fits_any(tuned, tmp_path):
    for name in ("whisper-tiny", "any"):
        shutil.copytree(SHIPPED / name, tmp_path / "packed" / name)
        (tmp_path / "packed" / name / "base").symlink_to(tuned)
    with pytest.raises(UserError, match="trained on openai/whisper-tiny, and its base is another model"):
        StreamingTranslator.from_pretrained(tmp_path / "packed/whisper-tiny", profile="paper")
    assert StreamingTranslator.from_pretrained(tmp_path / "packed/any", profile="paper").default_policy() == "reina"


def test_calibrating_plain_whisper_packs_its_policy(clips, tmp_path, reina):
    (tmp_path / "clips.tsv").write_text(f"id\taudio\tsrc_lang\na\t{clips[0].audio}\tfr\n")
    reina("calibrate", tmp_path / "clips.tsv", *TINY_OPTIONS, "--output", tmp_path / "mine")
    packed = PackedModel.open(tmp_path / "mine")
    assert (packed.calibrations[0].policy, packed.calibrations[0].directions) == ("reina", ["fr-en"])
    assert packed.base_digest == Checkpoint(TINY).identity
    copies = ((folder / "policy.safetensors").read_bytes() for folder in (tmp_path / "mine", SHIPPED / "whisper-tiny"))
    assert next(copies) == next(copies)


@pytest.mark.parametrize(("early", "chunks"), [(False, [2, 4, 10]), (True, [1, 3, 6])])
def test_an_early_release_needs_only_the_next_word_to_be_predicted(tiny, monkeypatch, early, chunks):
    tokenizer, engine = tiny.base.tokenizer, unguarded(tiny, chunk=0.1)
    script = [*tokenizer.encode("Yes well, then."), tokenizer.end]
    assert len(script) == 6
    monkeypatch.setattr(engine, "_continuations", lambda _, qs, __: {q: [(script[len(q.prefix) - 4], 0)] for q in qs})
    track = Track(Budget(tiny.base, None), 0.0)
    track.policy.releases_early = early
    run_tracks(engine, Audio(np.zeros(16000, np.float32), 16000), track)
    assert [(word.text, round(10 * word.delay)) for word in track.words] == [
        *zip(["Yes", "well,", "then."], chunks, strict=True)
    ]
