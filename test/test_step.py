import pytest

from espnet2_reina import UserError
from espnet2_reina.recipe.step import Step


def writing(name, text):
    return lambda folder: (folder / name).write_text(text)


def test_a_step_runs_again_only_for_new_inputs_or_a_missing_output(tmp_path):
    out = tmp_path / "out"
    for inputs, text, expected in [(1, "first", "first"), (1, "second", "first"), (2, "third", "third")]:
        Step(3, out, inputs).run(writing("a", text))
        assert (out / "a").read_text() == expected
    (out / "a").unlink()
    with pytest.raises(UserError, match="run from --stage 3"):
        Step(3, out, 2).require()


def test_an_interrupted_step_is_not_done_and_harms_nothing(tmp_path):
    def interrupted(folder):
        (folder / "a").write_text("half")
        (folder / "scratch").touch()
        raise KeyboardInterrupt

    out = tmp_path / "out"
    Step(1, out, "old").run(writing("a", "old"))
    (out / "notes").write_text("the user's")
    with pytest.raises(KeyboardInterrupt):
        Step(1, out, "new").run(interrupted)
    assert not Step(1, out, "new").done
    assert (out / "a").read_text() == "old"
    Step(1, out, "new").run(writing("b", "new"))
    assert sorted(path.name for path in out.iterdir()) == [".done", "b", "notes"]
