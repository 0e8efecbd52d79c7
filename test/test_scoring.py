import csv
import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import UserError
from espnet2_reina.scoring.instances import Instance, read_log, write_folder
from espnet2_reina.scoring.latency import utterance_latency
from espnet2_reina.scoring.nose import common_bounds, nose
from espnet2_reina.scoring.report import write_report
from espnet2_reina.scoring.results import DECODED, Decoded, Point, score_folder
from espnet2_reina.scoring.scores import score
from espnet2_reina.scoring.teacher_forced import Trace, replay, replay_curve, wrong_percent_at

EXAMPLE = Instance(
    prediction="a b c d e", delays=[1000, 2000, 3000, 4000, 4000], reference="a b c d", source_length=4000
)
SILENT = Instance(prediction="", delays=[], reference="a b", source_length=1000)


def test_latency_worked_out_by_hand():
    expected = {
        "AL": 1000,
        "LAAL": 1300,
        "DAL": 1360,
        "AP": 0.875,
        "YAAL": 1200,
        "StartOffset": 1000,
        "EndOffset": 0,
    }
    assert utterance_latency(EXAMPLE) == pytest.approx(expected)


def test_an_end_mark_is_scored_as_it_was_logged():
    marked = EXAMPLE.model_copy(update={"prediction": "a b c d </s>"})
    assert score([marked])["BLEU"] == pytest.approx(100 * (4 / 8 * 3 / 7 * 2 / 6 * 1 / 5) ** 0.25)


def test_empty_outputs_cost_quality_and_are_counted():
    alone, with_silent = score([EXAMPLE]), score([EXAMPLE, SILENT])
    assert (with_silent["LAAL"], with_silent["empty"]) == (alone["LAAL"], 1)
    assert with_silent["BLEU"] < alone["BLEU"]
    assert "tok:13a" in alone["BLEU_signature"]
    assert score([SILENT])["AL"] is None


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 5000), min_size=1, max_size=20), st.integers(1, 20))
def test_laal_is_never_below_al_and_waiting_to_the_end_costs_the_whole_length(delays, n_reference):
    def latency(delays):
        words = {"prediction": "w " * len(delays), "reference": "w " * n_reference}
        return utterance_latency(Instance(**words, delays=delays, source_length=5000))

    assert latency(sorted(delays))["LAAL"] >= latency(sorted(delays))["AL"]
    assert latency([5000] * len(delays))["LAAL"] == 5000


def test_a_real_systems_log(reference_data, tmp_path, reina):
    folder = reference_data / "logs" / "short_form"
    (tmp_path / "instances.log").write_bytes(gzip.decompress((folder / "instances.log.gz").read_bytes()))
    expected = dict(csv.reader((folder / "scores.tsv").read_text().splitlines(), delimiter="\t"))
    scores = json.loads(reina("score", tmp_path / "instances.log", "--json").out)
    for metric in ("BLEU", "chrF", "AL", "LAAL", "YAAL", "DAL", "AP"):
        assert scores[metric] == pytest.approx(float(expected.get(metric) or expected[f"{metric} (CU)"]), abs=0.01)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not a JSON object"),
        ("[]", "valid dictionary"),
        (EXAMPLE.model_dump_json(exclude={"delays"}), "delays"),
        (EXAMPLE.model_copy(update={"delays": [1.0]}).model_dump_json(), "5 words but 1 delays"),
    ],
)
def test_a_malformed_log_names_its_line(tmp_path, line, cause):
    (tmp_path / "log").write_text(f"{EXAMPLE.model_dump_json()}\n{line}\n")
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        read_log(tmp_path / "log")


def test_scoring_does_not_import_torch(tmp_path):
    write_folder(tmp_path, [EXAMPLE])
    program = "import sys; from espnet2_reina.bin.reina import main; main(); assert 'torch' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", program, "score", tmp_path], capture_output=True, text=True, check=True
    )
    assert "LAAL\t1300.0000" in done.stdout


def test_nose_gives_the_papers_figure_for_streamspeech_on_french(tmp_path, reina):
    al = [
        1269.84,
        2326.17,
        2803.13,
        3146.27,
        3287.21,
        3450.24,
        3629.71,
        3812.13,
        3992.35,
        4157.28,
        4873.08,
        5683.92,
    ]
    bleu = [22.89, 24.41, 25.00, 25.20, 25.30, 25.50, 25.50, 25.68, 25.60, 25.75, 26.14, 26.20]
    rows = [f"{ms / 1000}\t{value}\n" for ms, value in zip(al, bleu, strict=True)]
    (tmp_path / "curve.tsv").write_text("AL\tBLEU\n" + "".join(reversed(rows)))
    printed = reina("nose", tmp_path / "curve.tsv", "--offline-bleu", 28.45, "--bounds", 1.637, 5.169).out
    assert round(float(printed), 3) == 0.886


def test_nose_averages_repeated_points_and_never_extrapolates():
    curve = [(3, 30), (1, 5), (1, 15)]
    assert nose(curve, 40, 2, 3) == pytest.approx(25 / 40)
    with pytest.raises(UserError, match="does not cover"):
        nose(curve, 40, 0.5, 3)
    assert common_bounds([curve, [(2, 1), (4, 1)]]) == (2, 3)
    assert common_bounds([curve, [(2, 1)]]) is None


def test_replay_worked_out_by_hand():
    scores = np.array([[0.1, 0.9, 0.1], [0.9, 0.4, 0.6]])
    trace = Trace(np.array([1.0, 2.0]), 3.0, scores, wrong=np.array([[False, True, True], [True, True, False]]))
    delays, wrong = replay(trace, np.array([0.0, 0.5, 1.0]))
    assert delays.tolist() == [[3, 3, 3], [1, 2, 3], [1, 1, 1]]
    assert wrong.tolist() == [0, 1, 2]
    curve = replay_curve([trace])
    assert wrong_percent_at(curve, 3) == 0
    assert wrong_percent_at(curve, 0) == pytest.approx(200 / 3)
    assert wrong_percent_at(curve, 9) is None


def test_names_stay_text_in_the_report(tmp_path):
    name = r"<b>|$\nonsense$ [x](y)"
    point = Point(policy="offline")
    write_folder(tmp_path / point.folder, [EXAMPLE])
    described = {"profile": "live", "search": "", "directions": ["fr-en"], "self_referenced": False}
    Decoded(model=name, points=[point], notes=[name], **described).write(tmp_path / DECODED)
    markdown = write_report(tmp_path, {name: score_folder(tmp_path)})
    assert markdown.count(r"\<b\>\|\$\\nonsense\$ \[x\](y)") == 3
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
