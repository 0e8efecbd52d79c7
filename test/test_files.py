"""Users' folders, the cache, a full disk, and what is given as a model."""

import errno
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import miniatures as mini
import pytest
import torch
from conftest import TINY, TINY_OPTIONS, timed
from recipes import run_stages, shrunk

from espnet2_reina import StreamingTranslator, UserError, assets, files
from espnet2_reina.bin.console import one_line_errors
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.models.checkpoint import Checkpoint
from espnet2_reina.recipe import training
from espnet2_reina.recipe.step import Step
from espnet2_reina.tasks import trainer

needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture
def evaluate(reina, loaded_once, clips, tmp_path):
    write_data_dir(tmp_path / "clips", clips[:1])
    return lambda output: reina("evaluate", tmp_path / "clips", "--output", output, "--policy", "offline")


@pytest.mark.parametrize("name", ["RESULTS.md", "results.json", "curves.png", "offline/instances.log", "decoded.yaml"])
def test_evaluate_overwrites_no_file_of_the_users(evaluate, tmp_path, name):
    folder = mini.write_files(tmp_path / "mine", {name: "mine"})
    with pytest.raises(SystemExit, match=f"{name} is not from reina evaluate"):
        evaluate(folder)
    assert [path.read_text() for path in folder.rglob("*") if path.is_file()] == ["mine"]


def test_evaluate_and_compare_replace_their_own_reports_and_no_others(evaluate, reina, tmp_path):
    for _ in range(2):
        evaluate(mini.write_files(tmp_path / "a", {"notes.txt": "mine"}))
        reina("compare", tmp_path / "a", "--output", tmp_path / "compared")
    assert (tmp_path / "a/notes.txt").read_text() == "mine"
    for taken in (
        shutil.copytree(tmp_path / "a", tmp_path / "b"),
        mini.write_files(tmp_path / "c", {"RESULTS.md": ""}),
    ):
        with pytest.raises(SystemExit, match="is not from reina compare"):
            reina("compare", tmp_path / "a", "--output", taken)
    with pytest.raises(SystemExit, match="is not from reina evaluate"):
        evaluate(tmp_path / "compared")


def test_a_step_keeps_a_folder_of_the_users_that_has_its_name(tmp_path):
    mini.write_files(tmp_path / "model", {"model.yaml": "mine"})
    Step(11, tmp_path / "model", 1).run(lambda folder: (folder / "model.yaml").write_text("new"))
    assert sorted(path.read_text() for path in tmp_path.rglob("model.yaml")) == ["mine", "new"]


def test_cached_graphs_that_are_cut_missing_or_zeroed_are_made_again(tiny, clips, tmp_path, monkeypatch):
    def words():
        return timed(StreamingTranslator.from_pretrained(TINY, device="cpu").stream("fr").play(clips[0].read()))

    monkeypatch.setattr(assets, "assets_folder", lambda: tmp_path)
    expected = words()
    (choice,), (encoder,), (decoder,) = map(tmp_path.glob, ("*/choice.txt", "*/encoder.onnx", "*/decoder.weights"))
    choice.write_text("")
    encoder.unlink()
    before = decoder.stat()
    decoder.write_bytes(bytes(before.st_size))
    os.utime(decoder, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert words() == expected


def test_a_zeroed_note_of_a_digest_is_not_believed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "REMEMBER_FROM_BYTES", 0)
    (path := tmp_path / "a").write_text("weights")
    files.remembered_digest(path, tmp_path / "notes")
    next((tmp_path / "notes").iterdir()).write_bytes(bytes(64))
    assert files.remembered_digest(path, tmp_path / "notes") == files.file_digest(path)


def test_a_read_only_cache_is_read(tmp_path):
    # Permissions do not bind root, so the program is told that it may not write.
    program = """
import os, sys
if sys.argv[1] == "read-only":
    os.access = lambda path, mode, access=os.access: not mode & os.W_OK and access(path, mode)
from espnet2_reina.assets import derived
for name in sys.argv[2:]:
    print((derived(name, lambda folder: (folder / "made").write_text(sys.argv[1])) / "made").read_text())
"""

    def run(*arguments):
        environment = os.environ | {"HF_ASSETS_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", program, *arguments], env=environment, text=True).split()

    run("writable", "a")
    assert run("read-only", "a", "b") == ["writable", "read-only"]
    assert not list(tmp_path.rglob("b"))


def test_a_folder_that_cannot_be_finished_leaves_nothing(tmp_path):
    def fill(folder):
        (folder / "half").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        pytest.raises(SystemExit, match=r"No space left on device while writing .*a; free some"),
        one_line_errors("reina"),
        files.replacing_folder(tmp_path / "a") as partial,
    ):
        fill(partial)
    with pytest.raises(OSError):
        Step(1, tmp_path / "b", 1).run(fill)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


@needs_dev_full
def test_a_dump_onto_a_full_disk_ends_in_one_line_and_leaves_nothing(tmp_path, clips, micro_whisper, monkeypatch):
    recipe, open_path = shrunk("custom", tmp_path, micro_whisper), Path.open
    for name in ("train", "dev", "test"):
        write_data_dir(recipe / "data" / name, clips)
    monkeypatch.setattr(
        Path, "open", lambda p, *a, **k: open_path(Path("/dev/full") if p.suffix == ".ark" else p, *a, **k)
    )
    with pytest.raises(SystemExit, match="No space left on device"):
        run_stages(recipe, 2, 2)
    assert not list(recipe.glob("dump/**/.*partial*"))


@needs_dev_full
def test_a_checkpoint_on_a_full_disk_ends_in_one_line(tmp_path):
    (tmp_path / f".partial{os.getpid()}.checkpoint.pth").symlink_to("/dev/full")
    with pytest.raises(SystemExit, match=r"No space left .*checkpoint\.pth"), one_line_errors("reina_train"):
        trainer._save_whole(torch.zeros(100000), tmp_path / "checkpoint.pth")


def test_latin_1_bytes_in_a_prompt_or_a_file_name_are_named(reina, clips, tmp_path, micro_whisper):
    with pytest.raises(SystemExit, match="prompt is not UTF-8"):
        reina("translate", clips[0].audio, *TINY_OPTIONS, "--prompt", os.fsdecode(b"Caf\xe9"))
    names = [os.fsdecode(b"caf\xe9.wav"), "b.wav", "c.wav"]
    data = mini.write_files(tmp_path / "audio", dict.fromkeys(names, mini.wav(clips[0].read().samples)))
    with pytest.raises(SystemExit, match=r"caf.* not UTF-8; rename the file"):
        run_stages(shrunk("custom", tmp_path, micro_whisper), 1, 1, data=data, src_lang="fr")


@pytest.mark.parametrize(
    ("weights", "given", "cause"),
    [
        ("small.pt", "small.pt", "is a pickle.*openai/whisper-small"),
        ("pytorch_model.bin", "", "pytorch_model.bin is a pickle.*save_pretrained"),
        ("model.bin", "", "model.bin is for another runtime"),
        ("ggml-small.bin", "ggml-small.bin", "is for another runtime"),
        ("model.safetensors", "model.safetensors", "name the folder"),
        ("model.safetensors", "typo", "nothing has that path"),
    ],
)
def test_a_model_in_another_form_is_named_with_the_mend(tmp_path, weights, given, cause):
    Checkpoint(TINY).copy_to(tmp_path, weights=False)
    (tmp_path / weights).write_text("x")
    with pytest.raises(UserError, match=cause):
        StreamingTranslator.from_pretrained(tmp_path / given)


def test_the_training_bar_shows_the_loss_and_the_time_that_the_mean_pace_leaves(tmp_path, monkeypatch):
    """A run resumes at epoch 3 of 10, loads for 100 s, and takes a minute for each epoch but its slow first one."""
    clock = [0.0]

    def log():
        clock[0] += 100
        for epoch in range(3, 7):
            yield f"INFO: {epoch}/10epoch started. Estimated time to finish: 9 seconds\n"
            clock[0] += 600 if epoch == 3 else 56
            yield f"INFO: {epoch}epoch:train:1-50batch: iter_time=1e-4, l2_loss=9, loss=0.75, backward_time=0.1\n"
            clock[0] += 4
            yield f"INFO: {epoch}epoch results: [train] loss=0.5, time=56 [valid] loss_st=9, loss=0.25, time=4\n"

    class Trainer(io.StringIO):
        stdout, returncode = log(), 0

    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: Trainer())
    monkeypatch.setattr(sys, "stderr", shown := io.StringIO())
    training._run_logged([], tmp_path / "train.log")
    last = shown.getvalue().split("\r")[-1]
    assert "6/10 [03:00<04:00" in last and "loss=0.5, dev loss=0.25" in last and last.endswith("\n")
    assert (tmp_path / "train.log").read_text().count("\n") == 12
