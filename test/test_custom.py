"""The user's own data, as people really have it."""

import miniatures as mini
import numpy as np
import pytest
import soundfile
import soxr
from conftest import BASE
from hypothesis import given, settings
from hypothesis import strategies as st
from recipes import results_of, run_stages, shrunk
from scipy.signal import correlate

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.corpora.custom import Custom
from espnet2_reina.corpora.splitting import split_off
from espnet2_reina.data.audio import Audio, read_audio
from espnet2_reina.data.cutting import heard_pieces
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.kaldi import read_data_dir, write_data_dir
from espnet2_reina.data.truncation import chunk_cuts
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.models.passes import PassShard, cut_passes
from espnet2_reina.recipe import caching


@pytest.fixture(scope="module")
def french(asterisk_sets):
    return [clip.read().samples for clip in asterisk_sets["test"] if clip.src_lang == "fr"]


def test_longest_first_spends_the_hours_on_the_longest_clips(tmp_path):
    lengths = {"a": 2, "b": 5, "c": 1, "d": 4, "e": 3}
    rows = "".join(f"{name}\t{name}.wav\tfr\n" for name in lengths)
    files = {f"{name}.wav": mini.wav(np.zeros(16000 * seconds)) for name, seconds in lengths.items()}
    data = mini.write_files(tmp_path / "data", files | {"all.tsv": f"id\taudio\tsrc_lang\n{rows}"})
    corpus = Custom(
        sets={name: ["all.tsv"] for name in ("train", "dev", "test")}, max_hours=8.5 / 3600, longest_first=True
    )
    assert [clip.id for clip in corpus.prepare(tmp_path, data)["train"]] == ["b", "d"]
    assert "longest_first" in corpus.model_dump() and "longest_first" not in Custom().model_dump()


def with_pauses(clips):
    return np.concatenate([np.pad(clip, (0, 20000)) for clip in clips])


def test_a_bare_folder_with_one_side_of_a_long_call_runs_to_the_end(tmp_path, french):
    speech = with_pauses(french[:12])
    layout = {"calls/a long call.wav": mini.wav(np.stack([0 * speech, speech], 1)), "notes.txt": "", "._a.wav": "x"}
    recipe = shrunk("custom", tmp_path, BASE)
    data = mini.write_files(tmp_path / "my audio", layout)
    with pytest.raises(SystemExit, match="--src_lang"):
        run_stages(recipe, 1, 1, data=data)
    with pytest.raises(SystemExit, match="no speech to train on"):
        run_stages(recipe, 1, 1, data=data, src_lang="French", channel=0)
    run_stages(recipe, data=data, src_lang="French", channel=1, max_hours=25 / 3600)
    dumped = [clip for name in ("train", "dev", "test") for clip in ClipShard(recipe / "dump/raw" / name)]
    assert 25 <= sum(clip.seconds for clip in dumped) < 35 < len(speech) / 16000
    assert results_of(recipe)["test_sets"]["test"]["self_referenced"]
    assert StreamingTranslator.from_pretrained(recipe / "exp/model").policy("reina").releases_early


def test_stream_cuts_give_the_model_the_audio_that_a_stream_would(tiny, tmp_path, french):
    audio, heard = Audio(np.pad(with_pauses(french[:2]), (17000, 0)), 16000), []
    (clip,) = dump_audio(tmp_path / "audio.ark", [(Utterance("a", "a.wav", "fr"), audio)])
    hook = tiny.base.encoder.register_forward_pre_hook(lambda _, inputs: heard.extend(inputs[0]))
    list(tiny.stream("fr", policy="edatt", threshold=-1).play(clip.read()))
    hook.remove()
    pieces = list(heard_pieces(clip, 0.5))
    assert len(pieces) >= 2 and pieces[0].start > 0.3
    for piece in pieces:
        samples = piece.read().samples
        cuts = chunk_cuts(len(samples), 0.5, piece.start)
        lengths = {len(own) for own in heard if np.array_equal(own[: len(samples)], samples[: len(own)])}
        # A stream may still be making sure of the speech at the first, and may close a little earlier in the pause.
        assert 8000 <= cuts[0] < 16000 and {*cuts[1:]} <= lengths
        assert abs(len(samples) - max(lengths)) < 0.3 * 16000


def test_killed_caching_goes_on_from_its_finished_parts(tmp_path, french, monkeypatch):
    recipe, made = shrunk("custom", tmp_path, BASE), []
    data = mini.write_files(tmp_path / "audio", {f"{n}.wav": mini.wav(french[n][:24000]) for n in range(5)})
    monkeypatch.setattr(caching, "CLIPS_PER_GROUP", 1)

    def dying(base, examples, first):
        made.append(first)
        if made == [0, 1]:
            raise KeyboardInterrupt
        return cut_passes(base, examples, first)

    monkeypatch.setattr(caching, "cut_passes", dying)
    with pytest.raises(SystemExit):
        run_stages(recipe, 1, 7, data=data, src_lang="fr")
    run_stages(recipe, 7, 7, data=data, src_lang="fr")
    (folder,) = recipe.glob("dump/passes/train_*")
    assert made[:4] == [0, 1, 1, 2] and sorted({int(cut.clip) for cut in PassShard(folder)}) == [0, 1, 2]
    assert not list(folder.glob("part*"))


def test_a_japanese_target_trains_every_stage_and_a_long_test_clip_is_scored_whole(
    tmp_path, french, micro_whisper, capsys
):
    rows = [(f"clip {n}", "a.wav", "fr-FR", "Japanese", f"これは今日読む{n}番目の長い文です。") for n in range(6)]
    header = ("ID", "Audio", "src_lang", "tgt_lang", "translation")
    layout = {
        "a.wav": mini.wav(french[0][:9600]),
        "long.wav": mini.wav(np.pad(french[0][:9600], (31 * 16000, 0))),
        "empty.wav": "",
        "train.tsv": mini.table(header, *rows, ("broken", "train.tsv", *rows[0][2:])),
        "test.csv": mini.table(
            header,
            ("long", "long.wav", *rows[0][2:]),
            ("a", "a.wav", *rows[0][2:4], "いいえ"),
            ("e", "empty.wav", *rows[0][2:4], "はい"),
        ).replace("\t", ";"),
        "dev.tsv": mini.table(header, ("a", "a.wav", *rows[0][2:4], "こんにちは")),
    }
    recipe = shrunk("custom", tmp_path, micro_whisper, "recipe_4gpu", profile="live")
    run_stages(recipe, first=1, data=mini.write_files(tmp_path / "data", layout))
    said, results = capsys.readouterr().err, results_of(recipe)
    assert "train: 1 of 7 rows are too long, empty or unreadable" in said and "test: 1 of 3 rows lack audio" in said
    assert results["run"]["Sentences that also occur in training"] == "1 of 3 in test" and "warning: sentences" in said
    section = results["test_sets"]["test"]
    assert (section["utterances"], section["offline"]["latency_unit"]) == (3, "character")
    assert section["audio_seconds"] == pytest.approx(32.2)
    assert StreamingTranslator.from_pretrained(recipe / "exp/model").base.tokenizer.directions() == [("fr", "ja")]


def test_a_long_recording_is_cut_at_its_pauses_and_no_speech_is_lost(tmp_path, french):
    speech = np.concatenate([with_pauses(french[:6]), *(clip[2000:-3000] for clip in french[6:18])])
    soundfile.write(tmp_path / "talk.flac", soxr.resample(speech, 16000, 44100), 44100)
    sets = Custom(src_lang="fr").prepare(tmp_path, tmp_path / "talk.flac")
    spans = sorted((clip.start, clip.end) for clips in sets.values() for clip in clips)
    pauses = np.cumsum([len(clip) / 16000 + 1.25 for clip in french[:6]]) - 0.7
    assert all(1 <= end - start <= 22 for start, end in spans) and np.all(np.diff(np.ravel(spans)) >= 0)
    assert not any(start < pause < end for start, end in spans for pause in pauses)
    kept = sum(np.square(speech[round(start * 16000) : round(end * 16000)]).sum() for start, end in spans)
    assert kept > 0.99 * np.square(speech).sum()


def test_a_kaldi_directory_serves_and_what_it_lacks_is_split_off_by_speaker(tmp_path):
    clips = [Utterance(f"u{n:03}", f"/{n}.wav", "de", "en", "Ja", "Yes", f"s{n % 20}") for n in range(100)]
    write_data_dir(tmp_path / "kaldi", clips)
    sets = Custom().prepare(tmp_path, tmp_path / "kaldi")
    assert {name: len({clip.speaker for clip in own}) for name, own in sets.items()} == {
        "train": 16,
        "dev": 2,
        "test": 2,
    }
    write_data_dir(tmp_path / "again", (clip for own in sets.values() for clip in own))
    assert list(read_data_dir(tmp_path / "again")) == clips


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.tuples(st.sampled_from(["", *"abcde"]), st.integers(0, 5), st.booleans()), min_size=3, max_size=40))
def test_split_sets_are_never_empty_and_share_no_speaker_or_else_no_recording(rows):
    clips = [
        Utterance(f"u{n}", f"{speaker}{recording}.wav", "de", translation="Yes" * translated, speaker=speaker)
        for n, (speaker, recording, translated) in enumerate(rows)
    ]
    sets = list(split_off({"train": clips}, ["test", "dev"], 100).values())
    assert all(sets) and sorted(clip.id for own in sets for clip in own) == sorted(clip.id for clip in clips)
    assert all(len({bool(clip.translation) for clip in own}) == 1 for own in sets[1:])
    for key in (lambda clip: clip.speaker or clip.audio, lambda clip: clip.audio):
        if len(units := {*map(key, clips)}) >= 3:
            assert sum(len({*map(key, own)}) for own in sets) == len(units)


def test_too_little_or_unclear_data_is_named(tmp_path):
    mini.write_files(tmp_path, {"a.tsv": "id\taudio\tsrc_lang\na\ta.wav\tde\n", "b.csv": ""})
    for data, cause in ((None, "--data"), (tmp_path, "several manifests"), (tmp_path / "a.tsv", "too few")):
        with pytest.raises(UserError, match=cause):
            Custom().prepare(tmp_path, data)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout"),
    [
        *(("wav", codec, 44100, "stereo") for codec in ("pcm_u8", "pcm_s24le", "pcm_s32le", "pcm_f64le")),
        *(("wav", codec, 8000, "mono") for codec in ("pcm_mulaw", "pcm_alaw")),
        ("flac", "flac", 96000, "7.1"),
        ("mp3", "mp3", 22050, "stereo"),
        ("ogg", "libopus", 48000, "stereo"),
        ("ipod", "aac", 44100, "mono"),
        ("webm", "libopus", 48000, "mono"),
    ],
)
def test_audio_of_any_kind_gives_the_same_samples(tmp_path, french, container, codec, rate, layout):
    speech, n_channels = french[0], {"mono": 1, "stereo": 2, "7.1": 8}[layout]
    if n_channels == 8:
        soundfile.write(tmp_path / "a", np.tile(soxr.resample(speech, 16000, rate)[:, None], 8), rate, format="FLAC")
    else:
        (tmp_path / "a").write_bytes(mini.encoded(np.tile(speech[:, None], n_channels), container, codec, rate, layout))
    for start in (0.5, 1.5):
        heard = read_audio(tmp_path / "a", start, start + 1).for_model()
        # An encoder may delay the sound by some hundredths of a second.
        best = correlate(speech, heard, "valid").argmax()
        assert abs(best / 16000 - start) < 0.03 and np.corrcoef(heard, speech[best:][: len(heard)])[0, 1] > 0.9
