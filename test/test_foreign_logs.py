"""Other systems' SimulEval logs."""

import json

import pytest

SPOKEN = {"index": 0, "source": ["a.wav"], "source_length": 4000.0, "reference": "a b c d"}
SPOKEN |= {"prediction": "a b c d", "delays": [1000, 2000, 3000, 4000], "elapsed": [1100, 2200, 3300, 4400]}


@pytest.fixture
def score(reina, tmp_path):
    def run(changes, *options):
        (tmp_path / "instances.log").write_text(json.dumps(SPOKEN | changes) + "\n")
        return json.loads(reina("score", tmp_path, "--json", *options).out)

    return run


def test_a_log_of_text_input_has_its_lag_in_words_and_no_times(score, reina, tmp_path):
    figures = score({"source": "w x y z", "source_length": 4, "delays": [2, 3, 4, 4], "elapsed": [0] * 4})
    assert (figures["AL"], figures["AL_CA"], figures["delay_unit"]) == (2, None, "source word")
    with pytest.raises(SystemExit, match="a log of text input"):
        reina("compare", tmp_path, "--output", tmp_path / "out")


def test_a_log_that_measured_no_compute_has_no_computation_aware_figure(score):
    assert (score({})["StartOffset_CA"], score({"elapsed": [0] * 4})["StartOffset_CA"]) == (1100, None)


def test_logs_of_speech_output_and_of_pieces_are_refused_by_name(score):
    speech = {"prediction": "/out/wavs/0_pred.wav", "delays": [1000], "durations": [900], "elapsed": []}
    with pytest.raises(SystemExit, match="speech output"):
        score(speech)
    with pytest.raises(SystemExit, match="SentencePiece"):
        score({"prediction": "a b", "prediction_spm": ["▁a", "▁", "b", "</s>"]})


@pytest.mark.parametrize("space", [" ", ""])
def test_a_log_by_character_with_an_end_mark_scores_as_one_without(score, space):
    text, delays = "今日は天気がとても良い", [400 * n for n in range(11)]
    bare = {"reference": text, "prediction": text, "delays": delays, "elapsed": delays}
    marked = bare | {"prediction": space.join([*text, "</s>"]), "delays": [*delays, 4000], "elapsed": [*delays, 4000]}
    figures = score(marked, "--target-lang", "ja")
    assert figures == score(bare, "--target-lang", "ja") and figures["BLEU"] == pytest.approx(100)


def test_characters_are_never_scored_as_words_for_want_of_a_language(score):
    with pytest.raises(SystemExit, match="--target-lang zh"):
        score({"prediction": "我 们 是 的", "reference": "我们今天一起读这个句子"})


def test_an_end_mark_costs_another_system_nothing_in_a_comparison(score, reina, tmp_path):
    figures = score({"prediction": "a b c d </s>", "delays": [1, 2, 3, 4, 4], "elapsed": []})
    assert figures["BLEU"] < 50 and figures["BLEU_without_end_marks"] == pytest.approx(100)
    reina("compare", tmp_path, "--output", tmp_path / "out")
    (section,) = json.loads((tmp_path / "out/results.json").read_text())["test_sets"].values()
    assert section["points"][0]["BLEU"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("changes", "first_words"),
    [
        # Over a talk, SimulEval's sum of all compute is taken apart again.
        ({"elapsed": [1100, 2200, 3300, 4400]}, "less"),
        ({"elapsed": [1300, 2100, 3300, 4100]}, "as logged"),
        ({"elapsed": [0, 0, 0, 0]}, None),
        ({"shared_compute": True}, None),
    ],
)
def test_a_talks_elapsed_times_are_read_for_what_they_are(score, tmp_path, changes, first_words):
    (tmp_path / "s.yaml").write_text("- {wav: a.wav, offset: 0, duration: 4}\n")
    (tmp_path / "r.txt").write_text("a b c d\n")
    figures = score(changes, "--segments", tmp_path / "s.yaml", "--references", tmp_path / "r.txt")
    assert figures["LongAL (CU)"] == 1000
    assert figures.get("LongAL (CA)") == {"less": 1100, "as logged": 1200, None: None}[first_words]


def test_decomposed_accents_in_a_log_score_as_composed_ones(score):
    assert score({"prediction": "a b c caf\u00e9", "reference": "a b c cafe\u0301"})["BLEU"] == pytest.approx(100)
