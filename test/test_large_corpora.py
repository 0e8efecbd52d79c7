"""Nothing holds a corpus in memory, and splitting the work changes nothing."""

import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import UserError, files
from espnet2_reina.data.dump import ClipShard, dump_audio
from espnet2_reina.data.kaldi import count_rows, read_data_dir, write_data_dir
from espnet2_reina.data.mixing import draw_epoch
from espnet2_reina.data.utterance import Utterance
from espnet2_reina.recipe import fingerprints

seeded = settings(max_examples=30, deadline=None, derandomize=True)
# Characters on both sides of the space and of UTF-8's steps, where two sort orders could differ.
ids = st.text("ab!-_0Zé東🙂", min_size=1, max_size=3)
directions = st.sampled_from([("de", "en"), ("en", "de"), ("fr", "de")])


@seeded
@given(st.dictionaries(ids, st.tuples(directions, st.booleans()), min_size=1), st.booleans(), st.randoms())
def test_a_data_directory_reads_the_same_sorted_or_shuffled(tmp_path_factory, rows, spoken, rng: random.Random):
    folder = tmp_path_factory.mktemp("data")
    utterances = [
        Utterance(key, f"/{key}.wav" * spoken, *pair, f"s {key}", f"t {key}" * translated, key * spoken)
        for key, (pair, translated) in rows.items()
    ]
    expected = sorted(utterances, key=lambda utterance: utterance.id)
    assert write_data_dir(folder, iter(utterances)) == count_rows(folder) == len(rows)
    assert list(read_data_dir(folder)) == expected
    for path in folder.iterdir():
        lines = path.read_text().splitlines(keepends=True)
        if rng.random() < 0.5:
            path.write_text("".join(rng.sample(lines, len(lines))))
    assert sorted(read_data_dir(folder), key=lambda utterance: utterance.id) == expected


def test_an_english_transcript_is_not_lost_to_the_empty_english_translation(tmp_path):
    write_data_dir(tmp_path, [Utterance("a", "/a.wav", "en", transcript="hello")])
    (clip,) = read_data_dir(tmp_path)
    assert (clip.transcript, clip.tasks) == ("hello", ["asr"])


def test_a_repeated_id_and_a_set_of_both_kinds_are_refused(tmp_path):
    clip = Utterance("a", "/a.wav", "de")
    write_data_dir(tmp_path / "twice", [clip, clip])
    with pytest.raises(UserError, match="line 2: a is listed twice"):
        list(read_data_dir(tmp_path / "twice"))
    with pytest.raises(UserError, match="mix clips with pairs of texts"):
        write_data_dir(tmp_path / "mixed", [clip, replace(clip, id="b", audio="")])


@seeded
@given(st.lists(st.sampled_from(["a", "é", "\n", "\r\n", "\r", " ", "\u2028"])), st.integers(1, 8))
def test_reading_in_blocks_gives_the_lines_of_the_whole_file(tmp_path_factory, parts, block_bytes):
    (path := tmp_path_factory.mktemp("lines") / "text").write_bytes("".join(parts).encode("utf-8-sig"))
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(files, "BLOCK_BYTES", block_bytes)
        assert list(files.read_lines(path)) == list(files.numbered_lines(files.read_text(path)))


def test_memory_does_not_grow_from_the_corpus_to_the_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4096)

    def peak(n_rows):
        folder = tmp_path / str(n_rows)
        tracemalloc.start()
        write_data_dir(folder, (Utterance(f"u{n:05}", f"/{n}.wav", "de", "en", "ja", "yes") for n in range(n_rows)))
        ClipShard.write(folder, read_data_dir(folder))
        shard = ClipShard(folder)
        assert sum(1 for _ in shard) == len(shard) == n_rows
        assert shard[-1].id == f"u{n_rows - 1:05}"
        draw_epoch([10_000 * n_rows], [1], 100, np.random.default_rng(0), 0, 1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    small = peak(4000)
    # File buffers vary by 100 kB. Holding even the ids would take over 50 bytes a row.
    assert peak(12_000) < small + 40 * 8000


def test_a_large_file_is_hashed_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "REMEMBER_FROM_BYTES", 0)
    (path := tmp_path / "table").write_text("one")
    first = fingerprints.digest(path)
    with monkeypatch.context() as patched:
        patched.setattr(files, "file_digest", None)
        assert fingerprints.digest(path) == first
    assert first == files.file_digest(path)
    path.write_text("three")
    assert fingerprints.digest(path) == files.file_digest(path)


@seeded
@given(st.lists(st.tuples(st.dictionaries(ids, st.integers()), st.none() | ids)))
def test_rows_hashed_one_by_one_keep_the_keys_of_existing_dumps(rows):
    assert fingerprints.fingerprint_rows(iter(rows)) == files.fingerprint(rows)


def test_a_damaged_archive_is_noticed(tmp_path, clips):
    (clip,) = dump_audio(tmp_path / "audio.ark", [(clips[0], clips[0].read())])
    (tmp_path / "audio.ark").write_bytes((tmp_path / "audio.ark").read_bytes()[:-2])
    with pytest.raises(UserError, match="damaged"):
        clip.read()
