"""Whisper checkpoints as users have them."""

import json
import shutil

import pytest
import tokenizers
import torch
from conftest import TINY

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.data.tokenizer import WhisperTokenizer
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.streaming.packed import PackedModel


def save_whisper(folder, **shape):
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    small = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()}
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(WhisperConfig(d_model=8, **small | shape)).eval()
    model.save_pretrained(folder)
    shutil.copyfile(Checkpoint(TINY).folder / "tokenizer.json", folder / "tokenizer.json")
    return model


@pytest.fixture
def manifest(clips, tmp_path):
    (tmp_path / "clips.tsv").write_text(
        "id\taudio\tsrc_lang\n" + "".join(f"{clip.id}\t{clip.audio}\t{clip.src_lang}\n" for clip in clips[:2])
    )
    return tmp_path / "clips.tsv"


@torch.no_grad()
def test_128_mel_bins_match_hugging_face(tmp_path, clips):
    from transformers import WhisperFeatureExtractor

    model, samples = save_whisper(tmp_path, num_mel_bins=128), clips[0].read().samples
    features = WhisperFeatureExtractor(128)(samples, sampling_rate=16000, return_tensors="pt").input_features
    ours = StreamingTranslator.from_pretrained(tmp_path, profile="paper", device="cpu").base
    theirs = model.model.encoder(features).last_hidden_state
    torch.testing.assert_close(ours.encoder([torch.from_numpy(samples)]).states, theirs, atol=1e-4, rtol=0)


def test_checkpoints_that_do_not_translate_are_refused(tmp_path):
    for name in ("openai/whisper-large-v3-turbo", "openai/whisper-tiny.en"):
        with pytest.raises(UserError, match="not trained to translate"):
            StreamingTranslator.from_pretrained(name)
    save_whisper(tmp_path, vocab_size=51864)
    with pytest.raises(UserError, match="only English"):
        StreamingTranslator.from_pretrained(tmp_path)
    save_whisper(tmp_path, encoder_layers=12, decoder_layers=2)
    with pytest.raises(UserError, match=r"turbo .* not trained to translate"):
        StreamingTranslator.from_pretrained(tmp_path, profile="paper").stream("fr")
    (tmp_path / "generation_config.json").write_text('{"task": "translate"}')
    assert StreamingTranslator.from_pretrained(tmp_path, profile="paper").stream("fr").finish() == []


def test_calibration_picks_the_heads_of_a_checkpoint_saved_the_old_way(tiny, clips, manifest, tmp_path, reina):
    stock, folder = Checkpoint(TINY), tmp_path / "tuned"
    stock.copy_to(folder)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.model.save(str(folder))
    added = {token.content: number for number, token in tokenizer.get_added_tokens_decoder().items()}
    (folder / "added_tokens.json").write_text(json.dumps(added))
    for name in ("tokenizer.json", "generation_config.json"):
        (folder / name).unlink()
    assert "run reina calibrate" in reina("translate", clips[0].audio, "--model", folder, "--chunk", 9).err

    assert (
        "picked"
        in reina(
            "calibrate", manifest, "--model", folder, "--output", tmp_path / "packed", "--padding", "condensed"
        ).err
    )
    picked = PackedModel.open(tmp_path / "packed").components.decoder_conf["alignment_heads"]
    assert sum(pair in stock.generation["alignment_heads"] for pair in picked) >= 3 and len(picked) == 6
    packed, audio = (
        StreamingTranslator.from_pretrained(tmp_path / "packed", device="cpu", padding="condensed"),
        clips[0].read(),
    )
    assert packed.base.tokenizer.encode("Señor 𠮷田 <|en|>") == tiny.base.tokenizer.encode("Señor 𠮷田 <|en|>")
    assert [*packed.stream(policy="offline").play(audio)] == [*tiny.stream(policy="offline").play(audio)]


def test_calibration_says_when_the_model_answers_in_the_source_language(manifest, tmp_path, reina, monkeypatch):
    special = WhisperTokenizer._special
    monkeypatch.setattr(WhisperTokenizer, "_special", lambda self, name: special(self, name.replace("late", "cribe")))
    with pytest.raises(SystemExit, match="answers in the source language on 2 of 2 clips"):
        reina("calibrate", manifest, "--model", TINY, "--output", tmp_path / "packed")
