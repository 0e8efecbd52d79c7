"""`reina translate`: its inputs and its outputs."""

import html
import io
import json
import signal
import subprocess
import sys
import threading
from itertools import pairwise
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
from conftest import TINY_OPTIONS, timed
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import Word
from espnet2_reina.data.audio import Audio, read_audio
from espnet2_reina.serving import pace
from espnet2_reina.serving.formats import as_srt, as_vtt, cues
from espnet2_reina.serving.inputs import Inbox
from espnet2_reina.streaming.state import joined

OPTIONS = [*TINY_OPTIONS, "--source-lang", "fr"]
pytestmark = pytest.mark.usefixtures("loaded_once")


@pytest.fixture(scope="module")
def pcm(clips):
    return (clips[0].read().samples * 32768).astype("<i2")


@pytest.fixture(scope="module")
def expected(tiny, pcm):
    return list(tiny.stream("fr").play(Audio(pcm / np.float32(32768), 16000)))


def wav(pcm):
    soundfile.write(content := io.BytesIO(), pcm, 16000, format="WAV")
    return content.getvalue()


class Dribble(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 777))


@pytest.mark.parametrize("raw", [False, True])
def test_a_pipe_gives_the_words_of_the_api(reina, pcm, expected, monkeypatch, raw):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=Dribble(pcm.tobytes() if raw else wav(pcm))))
    lines = reina("translate", "-", "--format", "jsonl", *OPTIONS, *["--raw-rate", 16000] * raw).out.splitlines()
    assert [tuple(json.loads(line).values()) for line in lines] == timed(expected)


def test_a_video_past_30_s_gives_subtitles_and_evaluate_the_same_words(reina, tiny, pcm, tmp_path):
    samples = np.concatenate([pcm, np.zeros(32 * 16000 - len(pcm), "<i2"), pcm])
    with av.open(tmp_path / "a talk.mkv", "w") as video:
        picture = video.add_stream("mpeg4", 1, width=16, height=16)
        sound = video.add_stream("pcm_s16le", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.rate, frame.pts = 16000, 0
        video.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode()])
        video.mux([*sound.encode(frame), *sound.encode()])
    printed = reina("translate", tmp_path / "a talk.mkv", "--format", "srt")
    assert "detected the language fr" in printed.err
    (tmp_path / "a.srt").write_text(printed.out)
    with av.open(tmp_path / "a.srt") as subtitles:
        starts = [float(packet.pts * packet.time_base) for packet in subtitles.demux() if packet.size]
    assert starts[0] < 1 and 31.5 < starts[len(starts) // 2] < 33

    (tmp_path / "talks.tsv").write_text("id\taudio\ntalk\ta talk.mkv\n")
    reina("evaluate", tmp_path / "talks.tsv", "--output", tmp_path / "out", *OPTIONS)
    logged = json.loads((tmp_path / "out/reina/latency_2/instances.log").read_text())
    assert logged["prediction"] + "\n" == reina("translate", tmp_path / "a talk.mkv", *OPTIONS).out


@pytest.mark.parametrize("content", [b"", wav(np.zeros(0, "<i2"))], ids=["no bytes", "no samples"])
def test_an_empty_file_gives_no_words(reina, tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    printed = reina("translate", tmp_path / "a.wav", *OPTIONS)
    assert printed.out == "" and "no speech" in printed.err


def test_bad_samples_are_named_after_the_words_before_them(reina, pcm, expected, tmp_path, capsys):
    samples = np.concatenate([pcm / 32768, np.zeros(32000), [np.nan]])
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    with pytest.raises(SystemExit, match=r"a\.wav: .*NaN"):
        reina("translate", tmp_path / "a.wav", *OPTIONS)
    assert capsys.readouterr().out.startswith(joined(expected[:3]))


def test_files_that_were_joined_may_change_their_rate_and_channels(tmp_path):
    for rate, channels, layout in ((44100, 1, "mono"), (32000, 2, "stereo")):
        with (tmp_path / "a.aac").open("ab") as file, av.open(file, "w", "adts") as part:
            sound = part.add_stream("aac", rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(np.full((channels, 2 * rate), 0.1, "f"), "fltp", layout)
            frame.rate = rate
            part.mux([*sound.encode(frame), *sound.encode()])
    assert read_audio(tmp_path / "a.aac").seconds == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_flush_the_last_words(tiny, pcm, stop):
    samples = pcm[: 44 * 1024]  # whole packets of FFmpeg's
    stream = tiny.stream("fr", policy="edatt", threshold=1)
    early, last = stream.push(samples, 16000), stream.finish()
    command = [sys.executable, "-m", "espnet2_reina.bin.reina", "translate", "-", "--raw-rate", "16000", *OPTIONS]
    command += ["--format", "jsonl", "--policy", "edatt", "--threshold", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(samples.tobytes())
        process.stdin.flush()
        lines = [process.stdout.readline()]  # the pipe is still open
        process.send_signal(stop)
        lines += process.stdout.readlines()
        assert process.wait() == 128 + stop
    assert early and last
    assert [json.loads(line)["text"] for line in lines] == early + last


def test_the_microphone_is_heard_until_ctrl_c_with_all_that_waits(reina, tiny, pcm, monkeypatch):
    class InputStream:
        def __init__(self, *_, callback, finished_callback):
            self.callback = callback

        def __enter__(self):
            for block in np.array_split(pcm / np.float32(32768), 40):
                self.callback(block[:, None], len(block), None, SimpleNamespace(input_overflow=False))
            threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()

        def __exit__(self, *_):
            pass

    device = {"InputStream": InputStream, "query_devices": lambda *_: {"default_samplerate": 16000.0}}
    monkeypatch.setitem(sys.modules, "sounddevice", SimpleNamespace(**device, CallbackFlags=None))
    offline = joined(tiny.stream("fr", policy="offline").play(Audio(pcm / np.float32(32768), 16000)))
    assert reina("translate", "--mic", "--policy", "offline", *OPTIONS).out == offline + "\n"


@pytest.mark.parametrize(("speed", "hurries"), [(1, True), (5, False)])
def test_only_audio_that_comes_at_its_own_pace_is_taken_in_bigger_chunks(monkeypatch, speed, hurries):
    clock, all_read = SimpleNamespace(now=1.0), threading.Event()
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("espnet2_reina.serving.inputs.logger.warning", (warnings := []).append)

    def pieces():
        for number in range(120):
            clock.now += 0.125 / speed
            yield Audio(np.full(2000, number, np.float32), 16000)
        all_read.set()

    inbox = Inbox(pieces(), live=None)
    all_read.wait()
    taken = list(inbox.chunks(0.5))
    assert [(audio.seconds, hurry) for audio, hurry in taken] == (
        [(10, True), (5, True)] if hurries else [(0.5, False)] * 30
    )
    assert np.concatenate([audio.samples for audio, _ in taken]).tolist() == np.arange(120).repeat(2000).tolist()
    assert warnings == [pace.HURRY_NOTICE] * hurries


def test_translated_text_stays_text_in_subtitles():
    words = [Word(text, 2, spoken=1) for text in ("<b>a</b>", "-->", "&lt;", r"{\an8}\N")]
    header, cue = as_vtt(words)
    times, text = cue.split("\n", 1)
    assert (header, times) == ("WEBVTT\n\n", "00:00:00.700 --> 00:00:02.000")
    assert html.unescape(text).split() == words and not {*"<>"} & {*text}
    (cue,) = as_srt(words)
    number, times, text = cue.split("\n", 2)
    assert (number, times) == ("1", "00:00:00,700 --> 00:00:02,000")
    assert len(text.split()) == 4 and not {*"<>{}\\"} & {*text}


def test_control_characters_never_reach_a_terminal(tiny):
    assert tiny.base.tokenizer.decode(tiny.base.tokenizer.encode("a\x1b[2J\x07\x9bb")) == " a[2Jb"


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(["a", "longer", "end.", "unbelievably"]), st.sampled_from([0, 0.3, 4]))))
def test_cues_hold_every_word_in_order_and_never_overlap(steps):
    times = np.cumsum([step for _, step in steps]).tolist()
    words = [Word(text, time + 2, spoken=time) for (text, _), time in zip(steps, times, strict=True)]
    found = list(cues(words))
    assert " ".join(cue.text for cue in found).split() == words
    assert all(cue.start < cue.end and max(map(len, cue.text.splitlines())) <= 42 for cue in found)
    assert all(a.end <= b.start for a, b in pairwise(found))
