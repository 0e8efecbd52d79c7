"""Silence, loops, pauses and speech that never pauses."""

from itertools import pairwise

import librosa
import numpy as np
import pytest
import soxr
import torch
from conftest import run_tracks, timed, unguarded
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu import sentence_chrf
from scipy.optimize import isotonic_regression

from espnet2_reina.data.audio import Audio
from espnet2_reina.data.tape import Tape
from espnet2_reina.data.voice import VoiceDetector
from espnet2_reina.scoring.instances import Instance
from espnet2_reina.scoring.scores import score
from espnet2_reina.streaming import engine as engine_module
from espnet2_reina.streaming import windows
from espnet2_reina.streaming.safeguards import MOST_LAG_SECONDS, looped_tokens, rising
from espnet2_reina.streaming.settings import PROFILES
from espnet2_reina.streaming.state import StreamState, Track, Window, joined

RATE = 16000
SECONDS = np.arange(10 * RATE) / RATE


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def translate(translator, samples, rate=RATE, language="fr", **options):
    stream = translator.stream(language, **options)
    return stream.push(samples, rate) + stream.finish()


@pytest.fixture(scope="module")
def sentence(clips):
    return clips[0].read().samples


@pytest.fixture(scope="module")
def breathless(asterisk_sets):
    """A minute of French with every pause cut out."""
    french = [clip.read().samples for clip in asterisk_sets["test"] if clip.src_lang == "fr"]
    parts = [
        clip[start:end] for clip in french for start, end in librosa.effects.split(clip, top_db=25, hop_length=256)
    ]
    return np.concatenate(parts)[: 60 * RATE]


def clicking_noise():
    noise = 0.003 * np.random.default_rng(0).standard_normal(10 * RATE)
    noise[50000:50020] = 0.9
    return noise


@pytest.mark.parametrize("policy", ["edatt", "offline"])
@pytest.mark.parametrize(
    "samples",
    [silence(10), clicking_noise(), *(0.3 * np.sin(2 * np.pi * hertz * SECONDS) for hertz in (200, 440)), silence(0)],
    ids=["zeros", "click", "hum", "tone", "empty"],
)
def test_no_speech_gives_no_words(tiny, samples, policy):
    assert translate(tiny, samples, policy=policy) == []


def test_silence_before_the_speech_only_moves_the_words(tiny, sentence):
    plain, later = translate(tiny, sentence), translate(tiny, np.concatenate([silence(3), sentence]))
    assert plain and plain == later
    assert [word.delay - 3 for word in later] == pytest.approx([word.delay for word in plain])


def test_every_format_of_samples_and_a_faint_copy_mean_the_same(tiny, prompts):
    sentence = prompts["fr-confbridge-lock-no-join"].read().samples
    expected = joined(translate(tiny, sentence, policy="offline"))
    forms = [(0.005 * sentence, RATE)]
    for rate in (8000, 44100, 48000):
        samples = soxr.resample(sentence, RATE, rate)
        forms += [(samples, rate), (np.stack([(samples * 32767).astype(np.int16)] * 2, 1), rate)]
    scores = [sentence_chrf(joined(translate(tiny, *form, policy="offline")), [expected]).score for form in forms]
    assert min(scores) > 50


def test_a_pause_releases_the_last_words_and_so_does_the_end(tiny, sentence):
    spoken = librosa.effects.trim(sentence, top_db=30)[0]
    stream = tiny.stream("fr", policy="edatt", threshold=-1)
    assert stream.push(spoken, RATE) == []
    at_pause = stream.push(silence(1.5), RATE)
    assert len(at_pause) > 4
    assert stream.finish() == []
    assert translate(tiny, spoken, policy="edatt", threshold=-1)[:4] == at_pause[:4]


@pytest.mark.parametrize("lead", [0.0, 0.1, 0.2, 0.3, 0.4])
def test_no_audio_is_encoded_twice_and_a_closed_window_has_all_its_speech(tiny, sentence, lead):
    spoken, lengths = np.concatenate([silence(lead), librosa.effects.trim(sentence, top_db=30)[0]]), []
    stream = tiny.stream("fr", policy="edatt", threshold=-1)
    with tiny.base.encoder.register_forward_pre_hook(lambda _, inputs: lengths.extend(map(len, inputs[0]))):
        stream.push(spoken, RATE)
        start = stream.state.tracks[0].windows[0].start
        assert len(stream.push(silence(2), RATE)) > 4
    assert len(set(lengths)) == len(lengths)
    assert start + lengths[-1] >= len(spoken)
    assert not stream.state.encodings


def test_a_window_that_has_heard_its_pause_closes_without_a_new_encoding(tiny, sentence):
    spoken, lengths = librosa.effects.trim(sentence, top_db=30)[0], []
    in_time = np.concatenate([silence((-len(spoken) / RATE - 0.45) % 0.5), spoken, silence(2)])
    stream = tiny.stream("fr", policy="edatt", threshold=-1)
    with tiny.base.encoder.register_forward_pre_hook(lambda _, inputs: lengths.extend(map(len, inputs[0]))):
        assert len(stream.push(in_time, RATE)) > 4
    assert set(np.diff(lengths)) == {RATE // 2}


def test_times_do_not_drift_and_nothing_piles_up_over_fifty_rounds(tiny, sentence):
    rate, period = 44100, 5.25
    turn = np.concatenate([soxr.resample(sentence[: 2 * RATE], RATE, rate), silence(period - 2, rate)])
    stream, turns = tiny.stream("fr", threshold=-4, policy="wait-k", chunk=1.75), []
    for number in range(50):
        turns.append([(word.text, word.delay - number * period) for word in stream.push(turn, rate)])
    assert turns[0] and all(later == turns[0] for later in turns)
    state = stream.state
    assert state.heard == 50 * len(turn)
    assert len(state.tape._samples) < 10 * rate and len(state.voice._voiced) < 100
    assert not state.tracks[0].windows and not state.tracks[0].releases


def test_speech_with_no_pause_keeps_coming_even_if_the_policy_never_writes(tiny, breathless):
    assert len(breathless) == 60 * RATE
    lengths = []
    hook = tiny.base.encoder.register_forward_pre_hook(lambda _, inputs: lengths.extend(map(len, inputs[0])))
    never, usual = Track(tiny.policy("edatt"), -1), Track(tiny.policy("edatt"), 0.015)
    run_tracks(tiny.engine(chunk=1), Audio(breathless, RATE), never, usual)
    hook.remove()
    assert max(lengths) <= windows.LONGEST_SECONDS * RATE
    for track in (never, usual):
        assert max(np.diff([0, *(word.delay for word in track.words), 60])) <= MOST_LAG_SECONDS + 4
        assert np.mean([word.delay - word.spoken for word in track.words]) <= MOST_LAG_SECONDS + 2
        assert 90 < len(track.words) < 250
    assert sum(word.forced for word in never.words) > 5 * sum(word.forced for word in usual.words) + 10


def test_a_first_word_that_was_forced_counts_as_a_read_loop():
    instance = Instance(prediction="a b", delays=[6500, 9000], reference="a b", source_length=9000)
    figures = score([instance, instance.model_copy(update={"forced": [0]})], asked=2)
    assert (figures["read_loop_percent"], figures["forced_words"]) == (50, 1)


def test_a_decoder_that_cycles_is_cut_and_later_speech_is_translated(tiny, sentence, monkeypatch):
    stream, cycle = tiny.stream("fr", policy="edatt", threshold=1), tiny.base.tokenizer.encode("one two three")
    with monkeypatch.context() as patch:
        patch.setattr(
            stream.engine,
            "_continuations",
            lambda _, qs, __: {q: [(cycle[(len(q.prefix) - q.n_prompt) % 3], 0)] for q in qs},
        )
        looping = stream.push(np.concatenate([sentence, silence(6 - len(sentence) / RATE)]), RATE)
    assert 3 <= len(looping) <= 9
    assert stream.push(sentence, RATE) + stream.finish() == translate(tiny, sentence, policy="edatt", threshold=1)


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 9), st.integers(1, 20), st.integers(12, 20))
def test_a_loop_is_cut_back_to_its_first_turn_and_two_turns_are_speech(n_before, cycle, turns):
    before, turn = tuple(range(100, 100 + n_before)), tuple(range(cycle))
    assert looped_tokens(before + turn * turns) == cycle * (turns - 1)
    assert looped_tokens(before + turn * 2) == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 1500), min_size=1))
def test_places_rise_as_in_scipys_isotonic_regression(frames):
    np.testing.assert_allclose(rising(frames), isotonic_regression(frames).x)


class Counting:
    """Stands in for the model. The audio's level numbers each second, and each second is one word."""

    def __init__(self, model, encoding):
        self.tokenizer, self.rows = model.tokenizer, encoding

    def grow(self, prefixes):
        pass

    def seconds(self, row):
        """The numbers whose second is mostly in the window, and the frame at the middle of each."""
        levels = np.rint(self.rows[row][::320] * 100).astype(int)
        return {n: int(np.flatnonzero(levels == n).mean()) for n in sorted({*levels} - {0}) if (levels == n).sum() > 25}

    def next_token(self, query):
        written = self.tokenizer.decode(query.prefix[query.n_prompt :]).split()
        due = [n for n in self.seconds(query.row) if not written or n > int(written[-1])]
        return self.tokenizer.encode(str(due[0]))[0] if due else self.tokenizer.end

    def evidence(self, row, prefix, n_prompt, cued=False):
        seconds, n_frames = self.seconds(row), len(self.rows[row]) // 320
        frames = [seconds.get(int(word), 0) for word in self.tokenizer.decode(prefix[n_prompt:]).split()]
        attention = torch.eye(n_frames)[
            [*frames, next((f for f in seconds.values() if f > max(frames, default=-1)), -1)]
        ]
        return type("Evidence", (), {"attention": attention})


@pytest.mark.parametrize("safeguards", [False, True])
@pytest.mark.parametrize(("policy", "threshold"), [("edatt", 0.5), ("edatt", -1), ("offline", 0)])
@pytest.mark.parametrize("hurried", [False, True])
def test_no_word_is_lost_or_repeated_where_a_window_moves(tiny, monkeypatch, safeguards, policy, threshold, hurried):
    engine = engine_module.Engine(tiny.base, PROFILES["live"].adjusted(safeguards=safeguards))
    monkeypatch.setattr(engine_module, "PrefixTree", Counting)
    monkeypatch.setattr(engine, "_encode", lambda spans: [own.tape.cut(*span).samples for own, *span in spans])
    monkeypatch.setattr(engine, "_continuations", lambda tree, qs, _: {q: [(tree.next_token(q), 0)] for q in qs})
    monkeypatch.setattr("espnet2_reina.data.voice._Listener.probabilities", lambda _, x, __: [1] * (len(x) // 500))
    samples = np.repeat(np.arange(1, 81, dtype=np.float32) / 100, RATE)
    samples.reshape(80, RATE)[:, -2500:] = 0.0
    track = Track(tiny.policy(policy), threshold)
    prompts = {"fr": tiny.base.tokenizer.prompt("fr", "en")}
    engine.run([StreamState(prompts, [track], Tape(Audio(samples, RATE)), ended=True, hurried=hurried)])
    assert track.words == [str(n) for n in range(1, 81)]
    assert max(word.delay - int(word) for word in track.words) <= (19 if safeguards and policy != "offline" else 31)


def test_a_trim_never_passes_the_end_of_a_window_that_a_pause_has_closed(tiny, breathless):
    tokens = tuple(tiny.base.tokenizer.encode("Yes. No"))
    window = Window(0, 11 * RATE, "fr", tokens, places=[11 * RATE + 1600] * len(tokens))
    stream = StreamState({"fr": ()}, [Track(tiny.policy("edatt"), 0, [window])], Tape(Audio(breathless, RATE)))
    stream.heard, stream.voice = 12 * RATE, VoiceDetector(RATE)
    (due,) = windows.Windows(tiny.base.tokenizer, PROFILES["live"]).next_rounds(stream)
    assert due.seconds == 11


def test_without_safeguards_silence_is_heard_and_nothing_is_forced(tiny, breathless):
    invented, waiting = Track(tiny.policy("offline"), 0), Track(tiny.policy("edatt"), -1)
    run_tracks(unguarded(tiny), Audio(silence(2), RATE), invented)
    run_tracks(unguarded(tiny, chunk=4), Audio(breathless[: 11 * RATE], RATE), waiting)
    assert invented.words and not PROFILES["paper"].safeguards
    assert {word.delay for word in waiting.words} == {11}


def test_the_language_is_detected_for_each_segment(tiny, prompts):
    stream, languages, words = tiny.stream(), [], []
    assert stream.source_lang is None
    for clip in (prompts["fr-agent-pass"], prompts["es-followme_pls-hold-while-try"]):
        words.append(stream.push(np.concatenate([clip.read().samples, silence(2)]), RATE))
        languages.append(stream.source_lang)
    assert languages == ["fr", "es"] and all(words)


def test_a_prompt_spells_a_term(tiny, prompts):
    samples = prompts["fr-vm-rec-name"].read().samples
    plain, prompted = (joined(translate(tiny, samples, policy="offline", prompt=p)) for p in (None, "the BipSonore"))
    assert "BipSonore" in prompted and "BipSonore" not in plain


def test_a_hurried_push_is_one_round_and_drops_no_audio(tiny, sentence):
    lengths = []
    hook = tiny.base.encoder.register_forward_pre_hook(lambda _, inputs: lengths.extend(map(len, inputs[0])))
    stream = tiny.stream("fr", policy="edatt", threshold=-1)
    words = stream.push(sentence, RATE, hurry=True) + stream.finish()
    hook.remove()
    assert len(lengths) == 2
    assert timed(words) == timed(translate(tiny, sentence, policy="edatt", threshold=-1))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 60)), max_size=20))
def test_a_tape_keeps_each_samples_address(moves):
    tape, kept_from = Tape(), 0
    for n_new, n_kept in moves:
        tape.append(np.arange(tape.end, tape.end + n_new, dtype=np.float32))
        tape.forget(kept_from := max(kept_from, tape.end - n_kept))
        assert tape.cut(kept_from, tape.end).samples.tolist() == list(range(kept_from, tape.end))


def test_words_know_about_when_they_were_spoken(tiny, sentence):
    words = translate(tiny, np.concatenate([silence(5), sentence]), policy="offline")
    assert 5 <= words[0].spoken < 6 and words[-1].spoken > words[0].spoken + 1
    assert all(a.spoken <= b.spoken <= b.delay for a, b in pairwise(words))
