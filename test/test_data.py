import pickle

import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import UserError
from espnet2_reina.data.audio import read_audio
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.labels import label_fault
from espnet2_reina.data.mixing import draw_epoch
from espnet2_reina.data.truncation import chunk_cuts, random_cuts


def tone(seconds, rate):
    time = np.arange(int(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (200 + 20 * time) * time)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "tolerance"),
    [
        ("a.wav", "PCM_16", 44100, 1e-4),
        ("a.wav", "PCM_24", 48000, 1e-6),
        ("a.wav", "FLOAT", 16000, 0),
        ("a.wav", "ULAW", 8000, 0.02),
        ("a.flac", "PCM_16", 22050, 1e-4),
        ("a.mp3", "MPEG_LAYER_III", 48000, 0.1),
        ("a.ogg", "VORBIS", 16000, 0.1),
    ],
)
def test_audio_and_spans_of_it_decode_to_the_samples_written(tmp_path, name, subtype, rate, tolerance):
    samples = tone(6, rate)
    soundfile.write(tmp_path / name, samples, rate, subtype)
    whole, span = read_audio(tmp_path / name), read_audio(tmp_path / name, 3.2, 4.5)
    assert whole.rate == rate
    np.testing.assert_allclose(whole.samples, samples, atol=tolerance)
    np.testing.assert_allclose(span.samples, whole.samples[round(3.2 * rate) : round(4.5 * rate)], atol=1e-4)


def test_channels_are_averaged_or_chosen(tmp_path):
    left = tone(1, 16000)
    soundfile.write(tmp_path / "a.wav", np.stack([left, 0 * left], 1), 16000, "FLOAT")
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav").samples, left / 2)
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav", channel=0).samples, left)
    with pytest.raises(UserError, match="no channel 2"):
        read_audio(tmp_path / "a.wav", channel=2)


def test_a_long_recording_is_refused_but_a_span_of_it_is_read(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(40, 8000), 8000)
    with pytest.raises(UserError, match="longer than 30 s"):
        read_audio(tmp_path / "a.wav")
    assert read_audio(tmp_path / "a.wav", 5, 35).seconds == 30
    with pytest.raises(UserError, match="ends before"):
        read_audio(tmp_path / "a.wav", 50, 55)


@pytest.mark.parametrize("content", [b"", b"not audio at all"])
def test_a_file_that_is_not_audio_is_refused(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(UserError, match="cannot read the audio"):
        read_audio(tmp_path / "a.wav")


def test_a_dump_holds_the_same_audio_after_a_move_and_kaldi_tools_read_it(tmp_path, clips):
    (folder := tmp_path / "before").mkdir()
    ClipShard.write(folder, dump_audio(folder / "audio.ark", ((clip, clip.read()) for clip in clips)))
    shard = pickle.loads(pickle.dumps(ClipShard(folder.rename(tmp_path / "after"))))
    from_kaldi = dict(kaldiio.load_ark(shard[-1].audio))
    for clip, dumped in zip(clips, shard, strict=True):
        assert (dumped.id, dumped.translation, dumped.seconds) == (
            clip.id,
            clip.translation,
            clip.read().seconds,
        )
        np.testing.assert_array_equal(dumped.read().samples, clip.read().samples)
        np.testing.assert_array_equal(from_kaldi[clip.id][1] / 32768, clip.read().samples)


@pytest.mark.parametrize(
    ("label", "source", "fault"),
    [
        ("Please enter your password.", "fr", None),
        ("No, no, no, that is wrong.", "es", None),
        ("Press 1000000 now.", "es", None),
        ("", "fr", "empty"),
        ("... ...", "fr", "empty"),
        ("Thank you. Thank you. Thank you. Thank you.", "fr", "looping"),
        ("Refususususususususususus", "fr", "looping"),
        ("Je ne sais pas où est la gare.", "fr", "wrong language"),
        ("Я не знаю.", "ru", "wrong language"),
    ],
)
def test_label_faults(label, source, fault):
    assert label_fault(label, source, "en") == fault


def test_mixing_follows_the_ratios_and_needs_no_memory_for_the_corpus():
    rows = draw_epoch([10**12, 5], [3, 1], 4000, np.random.default_rng(0), 0, 1)
    assert (rows[:, 0] == 0).mean() == pytest.approx(0.75, abs=0.03)


@settings(derandomize=True, deadline=None)
@given(st.integers(4, 50), st.integers(1, 4), st.integers(1, 120))
def test_ranks_draw_disjoint_samples_as_evenly_as_they_can(size, world_size, count):
    for rank in range(world_size):
        indices = draw_epoch([size], [1], count, np.random.default_rng(rank), rank, world_size)[:, 1]
        times_drawn = np.bincount(indices, minlength=size)[rank::world_size]
        assert times_drawn.sum() == count
        assert np.ptp(times_drawn) <= 1


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 480000), st.integers(1, 8))
def test_cuts_lie_inside_the_audio(n_samples, n_cuts):
    cuts = random_cuts(n_samples, n_cuts, np.random.default_rng(n_samples))
    assert len(cuts) == n_cuts
    assert all(0 < cut <= n_samples for cut in cuts)
    assert chunk_cuts(n_samples, 0.5) == list(range(8000, n_samples + 1, 8000))
