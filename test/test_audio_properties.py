"""The parts of the audio reader, on random input."""

import io
import struct
from itertools import pairwise

import miniatures as mini
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina.data.clock import TOLERANCE_SECONDS, Block, on_clock
from espnet2_reina.data.downmix import Downmix
from espnet2_reina.data.levelling import levelled
from espnet2_reina.data.wav import Pipe

seeded = settings(derandomize=True, deadline=None, max_examples=50)
RATE = 1000


def placed(stamps, size=20):
    blocks = (Block(round(stamp), np.full(size, number, np.float32)) for number, stamp in enumerate(stamps))
    return list(on_clock(blocks, RATE, from_start=True, is_broadcast=False))


@seeded
@given(st.lists(st.integers(-9000, 9000), max_size=30))
def test_whatever_the_timestamps_no_block_is_dropped_reordered_or_overlapped(stamps):
    blocks = placed(stamps)
    assert [block.samples[0] for block in blocks] == list(range(len(stamps)))
    assert all(a.position + len(a.samples) <= b.position for a, b in pairwise(blocks))


@seeded
@given(st.lists(st.sampled_from([0, 0, 0, 150, 6000]), min_size=1, max_size=40), st.floats(-0.005, 0.005))
def test_gaps_and_drift_leave_each_block_within_the_tolerance_of_its_timestamp(gaps, drift):
    stamps = np.cumsum(np.repeat(gaps, 20) * (np.arange(20 * len(gaps)) % 20 == 0) + 200 * (1 + drift)) - 200
    errors = np.array([block.position for block in placed(stamps, 200)]) - stamps
    assert np.abs(errors).max() <= TOLERANCE_SECONDS * RATE + 3


@seeded
@given(st.integers(1, 18), st.sampled_from([-5000, 500, 10**8]))
def test_one_stray_timestamp_moves_nothing(number, error):
    stamps = [20 * n + error * (n == number) for n in range(20)]
    assert [block.position for block in placed(stamps)] == list(range(0, 400, 20))


@seeded
@given(st.lists(st.sampled_from([1, -1]), min_size=2, max_size=8), st.lists(st.integers(0, 600)))
def test_a_mix_keeps_the_sound_whatever_the_wiring_and_however_it_is_split(signs, cuts):
    block = np.random.default_rng(0).standard_normal((600, 1), np.float32) * np.array(signs, np.float32)
    whole, downmix = Downmix(RATE)(block), Downmix(RATE)
    assert np.array_equal(np.concatenate([downmix(part) for part in np.split(block, sorted(cuts))]), whole)
    assert whole[100:].std() > 0.15
    if len({*signs}) == 1:
        np.testing.assert_allclose(whole, block[:, 0], rtol=1e-6)


@seeded
@given(st.integers(1, 300), st.integers(1, 300), st.booleans(), st.booleans())
def test_a_piped_wav_file_ends_with_its_samples_however_its_bytes_come(most, asked, understated, tagged):
    class Dribble(io.BytesIO):
        def read(self, size):
            return super().read(min(size, most))

    content = mini.wav(np.full(100, 0.001))
    if understated:
        content = content[:40] + struct.pack("<I", 50) + content[44:]
    pipe = Pipe(Dribble(content + b"LIST\4\0\0\0INFO" * (tagged and not understated)))
    parts = list(iter(lambda: pipe.read(asked), b""))
    assert b"".join(parts) == content and max(map(len, parts)) <= asked


@seeded
@given(st.integers(0, 60), st.sampled_from([0, 0.05]))
def test_only_a_window_with_much_fainter_speech_is_levelled(drop, offset):
    tone = 0.5 * np.sin(np.arange(32000, dtype=np.float32) / 3)
    samples = np.concatenate([tone, tone * 10 ** (-drop / 20)]) + np.float32(offset)
    found = levelled(samples, np.arange(0, 4, 0.032))
    if drop < 19:
        assert found is samples
    elif drop > 21:
        assert np.allclose([found[:28000].std(), 2 * found[-24000:].std()], tone.std(), rtol=0.05)
