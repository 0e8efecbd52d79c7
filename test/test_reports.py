"""Comparisons, their intervals, and the files that show them."""

import csv
import json
import random

import numpy as np
import pytest

from espnet2_reina.scoring.bootstrap import Bootstrap
from espnet2_reina.scoring.comparison import Comparison, Log, System
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance, write_folder
from espnet2_reina.scoring.nose import nose
from espnet2_reina.scoring.report import write_report
from espnet2_reina.scoring.results import DECODED, Decoded, Point, Scoring, score_folder
from espnet2_reina.scoring.scores import score

ENGLISH = Conventions()


def log(lag, errors=0.0, n_clips=40, directions=("",)):
    """Clips of eight words in 8 s, each word `lag` seconds late. A clip is as hard for every system."""
    instances = []
    for number in range(n_clips):
        rng = random.Random(number)
        words, hardness = [f"w{rng.randrange(999)}" for _ in range(8)], 2 * rng.random()
        instances.append(
            Instance(
                prediction=" ".join("x" if rng.random() < errors * hardness else word for word in words),
                delays=[min(8000, 1000 * (n + lag)) for n in range(8)],
                reference=" ".join(words),
                source_length=8000,
                direction=directions[number % len(directions)],
            )
        )
    return instances


def system(name, errors, lags=(3, 1, 2)):
    return System(name, [Log(log(lag, errors / lag), lag) for lag in lags], Log(log(8, 0.05)))


def decode(folder, name="model", errors=0.3, **more):
    points = {Point(policy="offline"): log(8, **more)}
    points |= {Point(policy="reina", latency=lag): log(lag, errors / lag, **more) for lag in (1, 2, 3)}
    for point, instances in points.items():
        write_folder(folder / point.folder, instances)
    described = {"profile": "live", "search": "", "directions": ["de-en"], "self_referenced": False}
    Decoded(model=name, points=list(points), notes=[name], **described).write(folder / DECODED)
    return folder


def test_a_resample_scores_as_the_resampled_log_does():
    instances = [*log(1, 0.3, 9), Instance(prediction="", delays=[], reference="a b c", source_length=900)]
    bootstrap = Bootstrap(len(instances), ENGLISH)
    bleu, lag = bootstrap.bleu(instances), bootstrap.latencies(instances, ["LAAL"])["LAAL"]
    for draw, weights in enumerate(bootstrap.weights[:20].astype(int)):
        expected = score([instances[index] for index in np.repeat(range(len(instances)), weights)])
        assert (bleu[draw], 1000 * lag[draw]) == pytest.approx((expected["BLEU"], expected["LAAL"]))


def test_pairing_finds_a_difference_that_the_separate_intervals_hide():
    comparison = Comparison([system("a", 0.3), system("worse", 0.36), system("same", 0.3)], ENGLISH)
    found, rows = comparison.nose("AL"), comparison.points()
    curve = [(row["AL"] / 1000, row["BLEU"]) for row in rows[:3]]
    assert found["scores"]["a"] == pytest.approx(nose(curve, found["offline_BLEU"]["a"], *found["bounds"]))
    low, high = found["intervals"]["a"]
    assert low < found["scores"]["worse"] < found["scores"]["a"] < high
    assert found["differences"]["worse"]["interval"][1] < 0
    assert found["differences"]["same"]["interval"] == rows[-1]["BLEU_difference_interval"] == [0, 0]


def test_intervals_narrow_with_more_clips():
    def width(n_clips):
        (row,) = Comparison([System("a", [Log(log(1, 0.3, n_clips))], None)], ENGLISH).points()
        return row["BLEU_interval"][1] - row["BLEU_interval"][0]

    assert width(400) == pytest.approx(width(100) / 2, rel=0.2)


def test_a_curve_that_misses_the_given_bounds_is_refused_and_the_others_are_scored():
    comparison = Comparison([system("short", 0.3, (2, 3)), system("long", 0.3), system("dot", 0.3, (2,))], ENGLISH)
    found = comparison.nose("AL", (1.5, 2.5))
    assert [value is None for value in found["scores"].values()] == [True, False, True]
    assert "spans 2.000 to 3.000 s" in found["refusals"]["short"]
    assert comparison.nose("AL")["bounds"] == [2, 3]
    assert comparison.nose("AL", names=["long"])["bounds"] == [1, 3]


def test_each_pair_gets_a_section_and_only_one_target_language_is_pooled(tmp_path):
    sections = score_folder("t", decode(tmp_path, directions=("fr-en", "de-en", "de-en")), Scoring())
    assert {name: own["utterances"] for name, own in sections.items()} == {"t": 40, "t.de-en": 26, "t.fr-en": 14}
    assert list(score_folder("t", decode(tmp_path, directions=("en-de", "en-fr")), Scoring())) == ["t.en-de", "t.en-fr"]


def test_compare_takes_recipes_and_another_systems_logs_in_any_order(tmp_path, reina):
    for tag, errors in (("", 0.3), ("_other", 0.5)):
        folder = decode(tmp_path / f"exp/decode{tag}/test", errors=errors, directions=("en-de",))
        write_report(tmp_path / f"exp/results{tag}", score_folder("test", folder, Scoring()))
    for lag in (1, 2, 3):
        write_folder(tmp_path / f"theirs/k{lag}", log(lag, 0.3 / lag)[::-1])
    write_folder(tmp_path / "theirs/offline", log(8)[::-1])
    given = [tmp_path / name for name in ("exp/results", "exp/results_other", "theirs")]
    markdown = reina("compare", *given, "--published", "must_c", "--output", tmp_path / "out").out

    (section,) = json.loads((tmp_path / "out/results.json").read_text())["test_sets"].values()
    found = section["NoSE"]["AL"]
    assert list(found["scores"]) == ["results: reina", "results_other: reina", "theirs"]
    assert found["differences"]["theirs"]["interval"] == [0, 0]
    assert found["bounds"] == [1.102, 1.965]
    assert "| DiSeg, published | 0.838 |" in markdown and "1.219 to 1.606" in markdown
    with pytest.raises(SystemExit, match=r"holds no instances\.log"):
        reina("compare", tmp_path / "out/nothing")


def test_systems_with_other_references_are_never_in_one_table(tmp_path, reina):
    reina("compare", decode(tmp_path / "a"), decode(tmp_path / "b", n_clips=39), "--output", tmp_path / "out")
    assert list(json.loads((tmp_path / "out/results.json").read_text())["test_sets"]) == ["a", "b"]


def test_names_and_hypotheses_stay_text(tmp_path):
    name, text = r"<b>|$\nonsense$ [x](y)/..", '=1+1 "a $\\nonsense$'
    decode(tmp_path, name, n_clips=1)
    odd = Instance(prediction=text, delays=[1, 1, 1], reference=f"@{text}\tb", source_length=8000)
    for path in tmp_path.rglob("instances.log"):
        write_folder(path.parent, [odd])
    markdown = write_report(tmp_path, score_folder(name, tmp_path, Scoring()))
    assert markdown.count(r"\<b\>\|\$\\nonsense\$ \[x\](y)") == 3 and "<b>" not in markdown
    assert [path.read_bytes()[:4] for path in tmp_path.glob("*.png")] == [b"\x89PNG"] * 2
    with (tmp_path / "timelines.tsv").open() as file:
        (row,) = csv.DictReader(file, delimiter="\t")
    assert (row["prediction"], row["reference"]) == (f"'{text}", f"'@{text} b")
