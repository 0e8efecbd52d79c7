"""SimulEval and simulstream, as their users run them, give the engine's own words."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from conftest import TINY, TINY_OPTIONS
from simulstream.server.message_processor import MessageProcessor
from simulstream.server.speech_processors import build_speech_processor

from espnet2_reina.scoring.instances import read_log
from espnet2_reina.streaming.state import joined


def test_the_simuleval_command_gives_the_words_and_delays_of_evaluate(clips, tmp_path, reina):
    french = [clip for clip in clips if clip.src_lang == "fr"]
    first, second = (clip.read().samples for clip in french)
    stereo = np.stack([soxr.resample(second, 16000, 44100)] * 2, 1)
    # The last one ends with a chunk.
    recordings = {"a.wav": (first, 16000), "b.flac": (stereo, 44100), "c.wav": (first[:48000], 16000)}
    for name, (samples, rate) in recordings.items():
        soundfile.write(tmp_path / name, samples, rate)
    (tmp_path / "source").write_text("".join(f"{tmp_path / name}\n" for name in recordings))
    (tmp_path / "target").write_text("a b c\n" * 3)
    (tmp_path / "clips.tsv").write_text("id\taudio\n" + "".join(f"{name}\t{name}\n" for name in recordings))

    options = [*TINY_OPTIONS, "--source-lang", "fr"]
    agent = ["--agent-class", "espnet2_reina.serving.simuleval_agent.ReinaAgent", "--source-segment-size", "100"]
    files = ["--source", "source", "--target", "target", "--output", "theirs"]
    simuleval = Path(sys.executable).with_name("simuleval")
    subprocess.run([simuleval, *agent, *files, *options, "--target-latency", "1.5"], cwd=tmp_path, check=True)
    reina("evaluate", tmp_path / "clips.tsv", "--output", tmp_path / "ours", *options, "--latency", 1.5)

    for theirs, ours in zip(read_log(tmp_path / "theirs"), read_log(tmp_path / "ours/reina/latency_1.5"), strict=True):
        assert theirs.prediction == ours.prediction
        assert theirs.delays == pytest.approx(ours.delays, abs=1e-6)
        assert len(set(ours.delays)) > 1
    rescoring = [simuleval, "--score-only", "--output", tmp_path / "ours/reina/latency_1.5"]
    assert "LAAL" in subprocess.run(rescoring, capture_output=True, text=True, check=True).stdout


def test_simulstreams_server_logic_gets_the_streams_words_for_one_client_after_another(tiny, clips):
    config = SimpleNamespace(
        type="espnet2_reina.serving.simulstream_processor.ReinaProcessor", model=TINY, padding="condensed", latency=1.5
    )
    session = MessageProcessor(0, build_speech_processor(config))
    assert build_speech_processor(config).translator is session.speech_processor.translator
    for clip in clips[:2]:
        pcm = (clip.read().samples * 32768).astype("<i2").tobytes()
        session.process_metadata({"source_lang": clip.src_lang})
        outputs = [session.process_speech(pcm[start : start + 3000]) for start in range(0, len(pcm), 3000)]
        early = "".join(output.new_string for output in outputs if output)
        assert early
        assert early + session.end_of_stream().new_string == joined(
            tiny.stream(clip.src_lang, latency=1.5).play(clip.read())
        )
