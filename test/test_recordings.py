"""Audio files as people have them: late, cut, joined, damaged or miswired."""

import io
import json
import struct
import sys
from fractions import Fraction
from types import SimpleNamespace

import av
import miniatures as mini
import numpy as np
import pytest
import soundfile
from conftest import TINY_OPTIONS, timed
from scipy.signal import correlate

from espnet2_reina import UserError
from espnet2_reina.corpora.custom import Custom
from espnet2_reina.data.audio import Audio, read_audio
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.streaming.state import joined

RATE = 16000
OPTIONS = [*TINY_OPTIONS, "--source-lang", "fr"]
pytestmark = pytest.mark.usefixtures("loaded_once")
CODECS = {"mkv": "flac", "mp4": "aac", "ts": "mp2", "flv": "aac"}


@pytest.fixture(scope="module")
def speech(clips):
    """Four seconds."""
    return np.pad(clips[0].read().samples, (0, 4 * RATE))[: 4 * RATE]


@pytest.fixture(scope="module")
def expected(tiny, speech):
    return list(tiny.stream("fr").play(Audio(speech, RATE)))


def write_video(path, *tracks, default=0, seconds=1):
    """Each track is a list of (start in seconds, samples). The picture starts at 0."""
    with av.open(path, "w") as video:
        picture = video.add_stream("flv" if path.suffix == ".flv" else "mpeg4", 5, width=16, height=16)
        sounds = [video.add_stream(CODECS[path.suffix[1:]], RATE, layout="mono") for _ in tracks]
        sounds[default].disposition = av.stream.Disposition.default
        packets = [p for _ in range(5 * seconds) for p in picture.encode(av.VideoFrame(16, 16, "yuv420p"))]
        packets += picture.encode()
        for sound, parts in zip(sounds, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.concatenate([samples for _, samples in parts])[None], "flt", "mono")
            frame.rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
            offsets = np.cumsum([0, *(len(samples) / RATE for _, samples in parts[:-1])])
            for packet in [*sound.encode(frame), *sound.encode()]:
                part = max(0, offsets.searchsorted(float(packet.pts * packet.time_base), "right") - 1)
                packet.pts = packet.dts = packet.pts + round((parts[part][0] - offsets[part]) / packet.time_base)
                packets.append(packet)
        video.mux(sorted(packets, key=lambda packet: packet.pts * packet.time_base))
    return path


def place_of(part, whole):
    """In seconds."""
    return correlate(whole, part, "valid").argmax() / RATE


def words_of(printed):
    return [tuple(json.loads(line).values()) for line in printed.out.splitlines()]


def evaluate(reina, path, *options, columns="", cells=""):
    """What was printed, and the one clip's line of the log."""
    (manifest := path.with_name("clips.tsv")).write_text(f"id\taudio{columns}\nclip\t{path.name}{cells}\n")
    printed = reina("evaluate", manifest, "--output", path.with_name("out"), *OPTIONS, *options)
    return printed, json.loads((path.with_name("out") / "reina/latency_2/instances.log").read_text())


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    for plot in ("plot_curves", "plot_timelines"):
        monkeypatch.setattr(f"espnet2_reina.scoring.report.{plot}", lambda _, path: path.touch())


@pytest.mark.parametrize("kind", CODECS)
def test_audio_that_starts_late_or_lacks_packets_keeps_its_time(tmp_path, speech, kind):
    first, second = np.pad(speech[: 2 * RATE], (0, 8000)), np.pad(speech[::-1][-2 * RATE :], (8000, 0))
    path = write_video(tmp_path / f"a.{kind}", [(5, first), (12.5, second)], seconds=15)
    whole = read_audio(path).samples
    assert [place_of(part, whole) for part in (first[:RATE], second[8000:-RATE])] == pytest.approx([5, 13], abs=0.11)
    assert place_of(second[8000:-RATE], read_audio(path, 10, 15).samples) == pytest.approx(3, abs=0.11)
    for start in (2, 9):
        silent = read_audio(path, start, start + 2)
        assert silent.seconds == 2 and not silent.samples.any()
    assert Utterance("a", str(path), "fr").probe_seconds() == pytest.approx(15, abs=0.3)


def test_cues_and_delays_follow_the_clock_through_a_file_a_pipe_and_evaluate(
    reina, tmp_path, speech, expected, monkeypatch
):
    path = write_video(tmp_path / "a.mkv", [(5, speech)], seconds=9)
    later = [(text, delay + 5) for text, delay in timed(expected)]
    assert words_of(reina("translate", path, "--format", "jsonl", *OPTIONS)) == later
    assert "00:00:04,5" < reina("translate", path, "--format", "srt", *OPTIONS).out.split("\n")[1] < "00:00:06"
    assert evaluate(reina, path)[1]["delays"] == [1000 * delay for _, delay in later]
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(path.read_bytes())))
    assert words_of(reina("translate", "-", "--format", "jsonl", *OPTIONS)) == later


@pytest.mark.parametrize(("container", "codec"), [("mp3", "mp3"), ("flac", "flac"), ("matroska", "aac")])
def test_audio_after_damage_keeps_its_time(tmp_path, speech, container, codec):
    noise = 0.05 * np.random.default_rng(0).standard_normal(20 * RATE, np.float32)
    content = bytearray(mini.encoded(np.concatenate([noise, speech]), container, codec))
    content[len(content) // 4 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 4)
    (path := tmp_path / "a").write_bytes(content)
    assert place_of(speech[:RATE], read_audio(path).samples) == pytest.approx(20, abs=0.15)
    assert place_of(speech[:RATE], read_audio(path, 19, 23).samples) == pytest.approx(1, abs=0.15)


def test_the_default_track_is_heard_the_others_are_named_and_one_can_be_chosen(reina, tmp_path, speech, expected):
    path = write_video(tmp_path / "a.mkv", [(0, 0 * speech)], [(0, speech)], default=1)
    printed = reina("translate", path, *OPTIONS)
    assert printed.out.strip() == joined(expected)
    assert "of the audio tracks 0, 1, 1 is used; --audio-track" in printed.err
    assert reina("translate", path, "--audio-track", 0, *OPTIONS).out == ""
    with pytest.raises(SystemExit, match="no audio track 2: the file has 0, 1"):
        reina("translate", path, "--audio-track", 2, *OPTIONS)
    assert evaluate(reina, path, "--audio-track", 0)[1]["prediction"] == ""
    assert evaluate(reina, path, "--audio-track", 0, columns="\taudio_track", cells="\t1")[1]["prediction"]
    sets = Custom(src_lang="fr", audio_track=0, sets=dict.fromkeys(("train", "dev", "test"), ("a.mkv",)))
    assert not sets.prepare(tmp_path, tmp_path)["train"][0].read().samples.any()


def test_channels_that_cancel_give_the_speech_and_one_can_be_chosen(reina, tiny, tmp_path, speech, expected):
    soundfile.write(path := tmp_path / "a.wav", np.stack([speech, -speech], 1), RATE, "FLOAT")
    assert reina("translate", path, *OPTIONS).out.strip() == joined(expected)
    assert joined(tiny.stream("fr").play(Audio(np.stack([speech, -speech], 1), RATE))) == joined(expected)
    soundfile.write(path, np.stack([0 * speech, speech], 1), RATE, "FLOAT")
    assert words_of(reina("translate", path, "--channel", 1, "--format", "jsonl", *OPTIONS)) == timed(expected)
    assert reina("translate", path, "--channel", 0, *OPTIONS).out == ""
    assert evaluate(reina, path, "--channel", 0)[1]["prediction"] == ""


def test_channels_may_start_to_cancel_after_a_loud_jingle(tmp_path, speech):
    jingle = np.pad(0.5 * np.sin(np.arange(2 * RATE) / 5), (0, RATE))
    left, right = (np.concatenate([jingle, sign * 0.05 * speech]) + 0.05 for sign in (1, -1))
    soundfile.write(tmp_path / "a.wav", np.stack([left, right], 1), RATE, "FLOAT")
    assert read_audio(tmp_path / "a.wav").samples[4 * RATE :].std() == pytest.approx(0.05 * speech[RATE:].std(), 0.01)


@pytest.mark.parametrize(
    ("container", "codec"), [("mp3", "mp3"), ("matroska", "mp3"), ("wav", "pcm_s16le"), ("aiff", "pcm_s16be")]
)
def test_a_file_that_is_cut_short_is_translated_with_a_warning(reina, tmp_path, speech, container, codec):
    content = mini.encoded(np.tile(speech, 2), container, codec)
    (path := tmp_path / "a").write_bytes(content)
    assert "cut short" not in reina("translate", path, *OPTIONS).err
    path.write_bytes(content[: len(content) // 2])
    printed = reina("translate", path, *OPTIONS)
    assert printed.out and "cut short: it states 8." in printed.err
    assert read_audio(path).seconds == pytest.approx(4, abs=0.3)


def test_a_picture_that_outlasts_the_sound_is_no_shortfall(reina, tmp_path, speech):
    assert reina("translate", write_video(tmp_path / "a.mkv", [(0, speech)], seconds=9), *OPTIONS).err == ""


@pytest.mark.parametrize("piped", [False, True])
def test_a_wav_file_is_read_past_too_small_a_size_but_not_into_its_tags(
    reina, tmp_path, speech, expected, monkeypatch, piped
):
    def translate(content):
        (tmp_path / "a.wav").write_bytes(content)
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
        return reina("translate", "-" if piped else tmp_path / "a.wav", "--format", "jsonl", *OPTIONS)

    whole = mini.wav(speech)
    printed = translate(whole[:40] + struct.pack("<I", 2 * RATE) + whole[44:])
    assert words_of(printed) == timed(expected) and "states 1.0 s, but 4.0 s are there" in printed.err
    assert Utterance("a", str(tmp_path / "a.wav"), "fr").probe_seconds() == 4
    printed = translate(whole + b"id3 " + struct.pack("<I", 50000) + np.random.default_rng(0).bytes(50000))
    assert (words_of(printed), printed.err) == (timed(expected), "")


def test_a_span_past_the_audio_is_scored_with_one_warning(reina, tmp_path, speech, expected):
    (path := tmp_path / "a.wav").write_bytes(mini.wav(speech))
    printed, logged = evaluate(reina, path, columns="\tend", cells="\t9")
    assert printed.err.count("the audio ends at 4.0 s, 5.0 s before the clip does") == 1
    assert logged["prediction"] == joined(expected)


def test_joined_mp3_files_give_translate_and_evaluate_the_same_words_and_one_warning(reina, tmp_path, speech):
    picture = b"ID3\x03\0\0" + bytes([0, 4, 0, 0]) + bytes(4 << 14)
    (path := tmp_path / "a.mp3").write_bytes(3 * (picture + mini.encoded(speech, "mp3", "mp3")))
    translated, (evaluated, logged) = reina("translate", path, *OPTIONS), evaluate(reina, path)
    assert logged["prediction"] == translated.out.strip() != ""
    assert logged["source_length"] == pytest.approx(12000, abs=400)
    assert translated.err.count("damaged") == evaluated.err.count("damaged") == 1


@pytest.mark.parametrize("second_rate", [16000, 44100])
def test_a_chained_ogg_file_is_read_whole_and_in_spans(tmp_path, speech, second_rate):
    for samples, rate in ((np.tile(speech[::-1], 2), RATE), (speech, second_rate)):
        soundfile.write(link := io.BytesIO(), mini.soxr.resample(samples, RATE, rate), rate, format="OGG")
        with (tmp_path / "a.ogg").open("ab") as file:
            file.write(link.getvalue())
    assert place_of(speech[:RATE], read_audio(tmp_path / "a.ogg").samples) == pytest.approx(8, abs=0.05)
    assert place_of(speech[:RATE], read_audio(tmp_path / "a.ogg", 7, 10).samples) == pytest.approx(1, abs=0.05)
    assert Utterance("a", str(tmp_path / "a.ogg"), "fr").probe_seconds() == pytest.approx(12, abs=0.05)


def test_floats_in_the_int16_range_are_named_as_the_files_fault(reina, tmp_path, speech):
    (path := tmp_path / "a.wav").write_bytes(mini.wav(speech * 32768, "FLOAT"))
    with pytest.raises(SystemExit, match=r"a\.wav: the file holds float samples .* divide them by 32768"):
        reina("translate", path, *OPTIONS)
    with pytest.raises(SystemExit, match="divide them by 32768"):
        evaluate(reina, path)


def test_a_flac_archive_of_espnets_is_read(tmp_path, speech):
    import kaldiio

    as_flac = {"write_function": "soundfile", "write_kwargs": {"format": "flac"}}
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"a": (RATE, speech)}, str(tmp_path / "wav.scp"), **as_flac)
    np.testing.assert_allclose(read_manifest(tmp_path, "fr")[0].read().samples, speech, atol=1e-4)


def test_a_gap_past_the_limit_is_refused_before_it_is_filled(tmp_path, speech):
    path = write_video(tmp_path / "a.mkv", [(0, speech), (90000, speech)])
    with pytest.raises(UserError, match="timestamps jump by 89996 s"):
        read_audio(path, any_length=True)
