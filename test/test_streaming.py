import json
import math
from itertools import pairwise

import numpy as np
import pytest
import soxr
from conftest import TINY_OPTIONS, Budget, run_tracks, timed, unguarded

from espnet2_reina import UserError
from espnet2_reina.data.audio import Audio
from espnet2_reina.streaming.evaluation import operating_points
from espnet2_reina.streaming.state import Track, Window
from espnet2_reina.streaming.sweep import sweep

POINTS = [("edatt", 0.3), ("edatt", 0.05), ("reina", 1.0), ("reina", 0.2), ("offline", 0.0)]
BASELINES = [("alignatt", -25), ("wait-k", -3), ("local-agreement", -1), ("dig-sst", 0.5)]


@pytest.mark.parametrize(
    ("policy", "threshold", "beam"),
    [
        ("edatt", 0.3, 1),
        ("reina", 1.0, 1),
        ("edatt", 0.3, 3),
        ("alignatt", -10, 1),
        ("wait-k", -3, 1),
    ],
)
def test_output_up_to_a_time_does_not_depend_on_later_audio(tiny_with_policy, clips, policy, threshold, beam):
    """The engine is handed each whole clip, so it could look ahead: in the resampler, the mel floor or the model."""
    quiet = 0.1 * soxr.resample(clips[0].read().samples, 16000, 44100)
    loud = quiet.copy()
    loud[2 * 44100 :] = np.random.default_rng(0).uniform(-1, 1, len(loud) - 2 * 44100)
    early = []
    for samples in (quiet, loud, loud[: 2 * 44100 + 1]):
        track = Track(tiny_with_policy.policy(policy), threshold)
        run_tracks(tiny_with_policy.engine(beam=beam), Audio(samples, 44100), track)
        early.append(timed(word for word in track.words if word.delay <= 2))
    assert early[0]
    assert early[0] == early[1] == early[2]


@pytest.mark.parametrize("seed", range(3))
def test_any_split_of_the_samples_gives_the_same_words_as_soon_as_they_are_due(tiny, clips, seed):
    audio = Audio(soxr.resample(clips[1].read().samples, 16000, 48000), 48000)
    edges = [
        0,
        0,
        *sorted(np.random.default_rng(seed).integers(len(audio.samples), size=4**seed)),
        len(audio.samples),
    ]
    stream, words = tiny.stream("es", policy="edatt", threshold=0.2), []
    for start, end in pairwise(edges):
        released = stream.push(audio.samples[start:end], 48000)
        assert all(start < word.delay * 48000 <= end for word in released)
        words += released
    assert words
    assert timed(words + stream.finish()) == timed(tiny.stream("es", policy="edatt", threshold=0.2).play(audio))


@pytest.mark.parametrize("beam", [1, 3])
def test_a_sweep_gives_the_outputs_of_separate_streams_and_encodes_each_chunk_once(tiny_with_policy, clips, beam):
    translator, encoded = tiny_with_policy, []
    hook = translator.base.encoder.register_forward_pre_hook(lambda _, inputs: encoded.extend(inputs[0]))
    engine = translator.engine(beam=beam)
    points = POINTS + BASELINES * (beam == 1)

    def tracks_for(clip):
        return [translator.track(policy, clip.direction, engine.settings, None, t) for policy, t in points]

    rows = list(sweep(engine, clips[:2], tracks_for, ""))
    hook.remove()
    assert 0 < len(encoded) <= sum(int(clip.read().seconds / 0.5) + 1 for clip in clips[:2])
    for clip, row in zip(clips[:2], rows, strict=True):
        assert len({tuple(instance.delays) for instance in row}) > 2
        for (policy, threshold), instance in zip(points, row, strict=True):
            words = list(
                translator.stream(clip.src_lang, policy=policy, threshold=threshold, beam=beam).play(clip.read())
            )
            assert instance.prediction == " ".join(words)
            assert instance.delays == [1000 * word.delay for word in words]


def test_equal_prefixes_share_the_decoders_work(tiny, clips):
    def tokens_fed(n_tracks):
        fed = []
        hook = tiny.base.decoder.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0].numel()))
        list(
            sweep(
                tiny.engine(),
                clips[:1],
                lambda _: [Track(tiny.policy("edatt"), 0.1) for _ in range(n_tracks)],
                "",
            )
        )
        hook.remove()
        return sum(fed)

    assert tokens_fed(6) == tokens_fed(1)


def test_always_reading_gives_the_offline_translation_at_the_very_end(tiny, clips):
    audio = clips[0].read()
    offline = list(tiny.stream("fr", policy="offline").play(audio))
    assert {word.delay for word in offline} == {audio.seconds}
    assert timed(tiny.stream("fr", policy="edatt", threshold=-1).play(audio)) == timed(offline)


def test_words_and_characters_come_whole_wherever_the_policy_reads(tiny, monkeypatch):
    text = "Señor 𠮷田 unbelievably said: 🎧 ok."
    tokenizer, script = tiny.base.tokenizer, tiny.base.tokenizer.encode(text)
    assert "\ufffd" in "".join(tokenizer._tokenizer.decode([token]) for token in script)
    engine = unguarded(tiny, chunk=0.1)

    def scripted(tree, queries, _):
        return {query: [([*script, tokenizer.end][len(query.prefix) - 4], -0.1)] for query in queries}

    monkeypatch.setattr(engine, "_continuations", scripted)
    track = Track(Budget(tiny.base, None), 0.0)
    run_tracks(engine, Audio(np.zeros(40000, np.float32), 16000), track)
    assert track.words == text.split()
    assert len({word.delay for word in track.words}) == len(track.words)


def test_a_released_word_is_never_extended(tiny, clips):
    tokenizer = tiny.base.tokenizer
    offline = list(tiny.stream("fr", policy="offline").play(clips[0].read()))
    assert offline[-1].endswith(".")  # left to itself, the model would add the full stop to the released word
    window = Window(0, tokens=tuple(tokenizer.encode(" ".join(offline)[:-1])))
    committed = len(window.tokens)
    run_tracks(tiny.engine(), clips[0].read(), Track(tiny.policy("offline"), 0.0, [window]))
    assert window.language == "fr"
    assert set(window.tokens[committed : committed + 1]) <= tokenizer.word_starts


def test_integer_and_stereo_samples_mean_the_same(tiny, clips):
    samples = clips[0].read().samples

    def translate(form):
        stream = tiny.stream("French", policy="offline")
        return stream.push(form, 16000) + stream.finish()

    pcm = (samples * 32768).astype(np.int16)
    assert translate(samples) == translate(pcm) == translate(np.stack([pcm, pcm], 1)) == translate(samples.tolist())


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros(10), 8000, "rate changed"),
        (np.zeros(10), 0, "sample rate"),
        (np.full(10, math.nan), 16000, "NaN"),
        (np.full(10, 20000.0), 16000, "between -1 and 1"),
        (np.zeros((2, 100)), 16000, "shape"),
        (b"bytes", 16000, "array of floats"),
    ],
)
def test_refused_audio_loses_nothing(tiny, clips, samples, rate, cause):
    audio = clips[0].read()
    stream = tiny.stream("fr", policy="offline")
    stream.push(audio.samples, 16000)
    with pytest.raises(UserError, match=cause):
        stream.push(samples, rate)
    assert stream.finish() == list(tiny.stream("fr", policy="offline").play(audio))
    with pytest.raises(UserError, match="has finished"):
        stream.push(audio.samples, 16000)


def test_no_audio_gives_no_words(tiny):
    assert tiny.stream("fr").finish() == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": "Anna " * 200}, "shorten it"),
        ({"source_lang": "xx"}, "does not know the language"),
        ({"target_lang": "de"}, "only translates into English"),
        ({"policy": "dig-sst"}, "no trained dig-sst policy"),
        ({"policy": "guess"}, "there is no policy"),
        ({"latency": 2, "threshold": 0.1}, "not both"),
        ({"latency": 0}, "positive"),
        ({"chunk": 0}, "chunk"),
        ({"beam": 0}, "beam"),
    ],
)
def test_bad_options_are_named(tiny, options, cause):
    with pytest.raises(UserError, match=cause):
        tiny.stream(**{"source_lang": "fr"} | options)


def test_the_commands_and_the_api_agree(tiny, clips, tmp_path, reina):
    options = [*TINY_OPTIONS, "--latency"]
    words = timed(tiny.stream("fr", latency=1.5).play(clips[0].read()))

    text = reina("translate", clips[0].audio, "--source-lang", "fr", *options, 1.5)
    assert text.out == " ".join(word for word, _ in words) + "\n"
    lines = reina("translate", clips[0].audio, "--source-lang", "fr", "--format", "jsonl", *options, 1.5).out
    assert [tuple(json.loads(line).values()) for line in lines.splitlines()] == words

    rows = [f"{clip.id}\t{clip.audio}\t{clip.src_lang}\n" for clip in clips[1::-1]]
    (tmp_path / "clips.tsv").write_text("id\taudio\tsrc_lang\n" + "".join(rows))
    report = reina("evaluate", tmp_path / "clips.tsv", "--output", tmp_path / "out", *options, "1.5,99").out
    logged, offline = (
        json.loads((tmp_path / "out" / point / "instances.log").read_text().splitlines()[1])
        for point in ("reina/latency_1.5", "offline")
    )
    assert list(zip(logged["prediction"].split(), logged["delays"], strict=True)) == [(w, 1000 * d) for w, d in words]
    assert logged["reference"] == offline["prediction"]
    assert "| self-BLEU | self-chrF |" in report
    assert "## clips.fr-en" in report and "computation-aware" not in report
    assert "99 s is out of reach" in report


def test_the_command_ends_a_mistake_with_one_line(reina, tmp_path):
    with pytest.raises(SystemExit, match=r"^reina: name one input"):
        reina("translate")
    with pytest.raises(SystemExit, match=r"^reina: .*a\.wav: cannot read the audio: No such file or directory$"):
        reina("translate", tmp_path / "a.wav", "--source-lang", "fr")


def test_each_operating_point_has_a_folder_of_its_own():
    points = operating_points(["edatt", "offline", "edatt"], [2.0, 2.0, 10.0], [0.1234567, 0.1234568])
    names = ["latency_2", "latency_10", "threshold_0.1234567", "threshold_0.1234568"]
    assert [str(point.folder) for point in points] == ["offline", *(f"edatt/{name}" for name in names)]
