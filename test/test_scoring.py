import csv
import gzip
import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet2_reina import UserError
from espnet2_reina.scoring.conventions import Conventions
from espnet2_reina.scoring.instances import Instance, read_log, write_folder
from espnet2_reina.scoring.latency import utterance_latency
from espnet2_reina.scoring.nose import common_bounds, nose
from espnet2_reina.scoring.published import published_results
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


def test_a_real_systems_log(reference_data, reina):
    folder = reference_data / "logs" / "short_form"
    expected = dict(csv.reader((folder / "scores.tsv").read_text().splitlines(), delimiter="\t"))
    scores = json.loads(reina("score", folder, "--json").out)
    for metric in ("BLEU", "chrF", "AL", "LAAL", "YAAL", "DAL", "AP"):
        assert scores[metric] == pytest.approx(float(expected.get(metric) or expected[f"{metric} (CU)"]), abs=0.01)
    names = {f"{metric}_CA": f"{metric} (CA)" for metric in ("AL", "LAAL", "YAAL", "DAL", "AP")}
    names |= {"early_percent": "Simultaneous Words Fraction (%)", "degeneracy": "Degeneracy Test Value"}
    for ours, theirs in (names | {"expected_early_percent": "Expected Simul. Words Fraction (%)"}).items():
        assert scores[ours] == pytest.approx(float(expected[theirs]), abs=0.01)
    assert scores["degenerate"]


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


def test_a_gzipped_log_is_read_whole_or_refused(tmp_path):
    (path := tmp_path / "instances.log.gz").write_bytes(gzip.compress(EXAMPLE.model_dump_json().encode()))
    assert read_log(tmp_path) == [EXAMPLE]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        read_log(path)


def test_scoring_does_not_import_torch(tmp_path):
    write_folder(tmp_path, [EXAMPLE])
    program = "import sys; from espnet2_reina.bin.reina import main; main(); assert 'torch' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", program, "score", tmp_path], capture_output=True, text=True, check=True
    )
    assert "LAAL\t1300.0000" in done.stdout


@pytest.mark.parametrize(("direction", "offline_bleu"), [("fr-en", 28.45), ("es-en", 27.25), ("de-en", 19.72)])
def test_nose_gives_the_papers_figures_for_streamspeech(tmp_path, reina, direction, offline_bleu):
    cvss = published_results("cvss_c")
    rows = [f"{al}\t{bleu}\n" for al, bleu in cvss.curves[direction]["StreamSpeech (ASR-BLEU)"]]
    (tmp_path / "curve.tsv").write_text("AL\tBLEU\n" + "".join(reversed(rows)))
    bounds = cvss.tables[0].bounds[direction]
    printed = reina("nose", tmp_path / "curve.tsv", "--offline-bleu", offline_bleu, "--bounds", *bounds)
    assert round(float(printed.out), 3) == {"fr-en": 0.886, "es-en": 0.837, "de-en": 0.842}[direction]
    assert f"from {bounds[0]} to {bounds[1]} s" in printed.err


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


@pytest.mark.parametrize(("language", "unit"), [("de", "word"), ("zh", "char")])
@pytest.mark.parametrize("aware", [False, True])
def test_random_logs_score_as_in_simuleval(language, unit, aware, tmp_path):
    from simuleval.evaluator.instance import LogInstance
    from simuleval.evaluator.scorers import get_scorer_class

    rng, conventions = random.Random(0), Conventions(language=language)
    vocabulary = ["ja", "nein,", "Haus", "</s>", "doch"] if unit == "word" else list("我们是的。")
    for _ in range(30):
        instances = []
        for _ in range(6):
            length = rng.choice([1000, 2500.0625, 30])
            words = rng.choices(vocabulary, k=rng.choice([0, 1, 5, 20]) if instances else 3)
            # Before, at and past the end of the audio.
            delays = sorted(rng.choice([0, rng.uniform(0, length), length, length + 1]) for _ in words)
            spaces = rng.choice([" ", "  ", "\u00a0"] if unit == "word" else ["", " "])
            reference = spaces.join(rng.choices(vocabulary, k=rng.choice([1, 4, 30]))) + rng.choice(["", " "])
            instances.append(
                Instance(
                    prediction=(" " if unit == "word" else "").join(words),
                    delays=delays,
                    elapsed=[delay + 40 * n for n, delay in enumerate(delays)],
                    reference="" if unit == "word" and rng.random() < 0.1 else reference,
                    source_length=length,
                )
            )
        write_folder(tmp_path, instances)
        ours = score(read_log(tmp_path, conventions), conventions)
        lines = (tmp_path / "instances.log").read_text().splitlines()
        theirs = {n: LogInstance(line, unit) for n, line in enumerate(lines)}
        for metric in ("AL", "LAAL", "DAL", "AP", "StartOffset", "EndOffset"):
            scorer = get_scorer_class("latency", metric)(computation_aware=aware)
            assert ours[metric + "_CA" * aware] == pytest.approx(scorer(theirs))
        assert ours["BLEU"] == pytest.approx(
            get_scorer_class("quality", "BLEU")("13a" if unit == "word" else "zh")(theirs)
        )


def test_a_log_of_whole_talks_goes_to_omnisteval(reference_data, reina):
    folder = reference_data / "logs" / "long_form"
    inputs = ["--segments", folder / "ref_segments.yaml", "--references", folder / "references.txt"]
    scores = json.loads(reina("score", folder, *inputs, "--target-lang", "de", "--json").out)
    _, *expected = csv.reader((folder / "scores.tsv").read_text().splitlines(), delimiter="\t")
    for metric, value in expected:
        assert scores[metric] == pytest.approx(float(value), rel=0.005)


def test_a_long_log_is_cut_at_the_references_segments(tmp_path, reina):
    text = ["the dog sees a cat", "and then it runs away"]
    delays = [500 * n for n in range(2, 12)]
    whole = Instance(prediction=" ".join(text), delays=delays, reference="", source=["a.wav"], source_length=6000)
    write_folder(tmp_path, [whole])
    (tmp_path / "s.yaml").write_text("".join(f"- {{wav: a.wav, offset: {s}, duration: 3}}\n" for s in (0, 3)))
    (tmp_path / "r.txt").write_text("\r\n".join([*text, "", ""]), "utf-8-sig")
    inputs = ["--segments", tmp_path / "s.yaml", "--references", tmp_path / "r.txt"]
    scores = json.loads(reina("score", tmp_path, *inputs, "--json").out)
    assert (scores["BLEU"], scores["LongAL (CU)"]) == pytest.approx((100, (800 + 300) / 2))


def test_read_loops_and_degeneracy_worked_out_by_hand():
    def clip(delays, length):
        return Instance(prediction="w " * len(delays), delays=delays, reference="a b c d", source_length=length)

    clips = [clip([0, 5000, 5000, 5000], 5000), clip([5000], 5000), clip([], 5000), clip([2000], 2000)]
    figures = score(clips, asked=1)
    assert figures["read_loop_percent"] == pytest.approx(200 / 3)
    assert (figures["early_percent"], figures["expected_early_percent"]) == pytest.approx((100 / 6, 100))
    assert figures["degenerate"]
    assert not score([EXAMPLE])["degenerate"]
    assert score(clips)["read_loop_percent"] is None


def test_shared_compute_gives_no_computation_aware_figure():
    timed = EXAMPLE.model_copy(update={"elapsed": [d + 100 for d in EXAMPLE.delays], "compute": 1000.0})
    assert (score([timed])["StartOffset_CA"], score([timed])["compute_per_second"]) == (1100, 0.25)
    assert score([timed.model_copy(update={"shared_compute": True})])["AL_CA"] is None


def test_normalising_and_the_tokenizer_go_by_corpus_and_language():
    def bleu(prediction, reference, **conventions):
        own = Conventions(**conventions)
        delays = [1] * len(own.units(prediction))
        return score([Instance(prediction=prediction, delays=delays, reference=reference, source_length=9)], own)

    spoken = ("“It\u2019s well-known,” he said.", "it's well known he said")
    assert bleu(*spoken)["BLEU"] < 30
    assert bleu(*spoken, normalise=True)["BLEU"] == pytest.approx(100)
    assert "norm:lower" in bleu(*spoken, normalise=True)["BLEU_signature"]
    japanese = bleu("今日は天気がとても良い", "今日は天気がとても悪い", language="ja")
    assert 50 < japanese["BLEU"] < 100
    assert ("ja-mecab" in japanese["BLEU_signature"], japanese["latency_unit"]) == (True, "character")
