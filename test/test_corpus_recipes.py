"""Each corpus's recipe through its last stage, on miniatures and with tiny models."""

import json
import subprocess
from contextlib import chdir
from pathlib import Path

import miniatures as mini
import numpy as np
import pytest
import yaml
from conftest import BASE, edit
from recipes import results_of, run_stages, shrunk

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.data.dump import ClipShard
from espnet2_reina.models.text_translator import TextTranslator
from espnet2_reina.recipe import labelling, parts
from espnet2_reina.recipe.config import RunOptions
from espnet2_reina.recipe.plan import Plan
from espnet2_reina.tasks.samples import LabelledClips

EGS2 = Path(__file__).parents[1] / "egs2"
T5 = "google-t5/t5-small"


@pytest.fixture(scope="module")
def corpora(tmp_path_factory, clips):
    return mini.write_files(tmp_path_factory.mktemp("corpora"), mini.everything(clips[0].read().samples[:9600]))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(url, *_):
        raise AssertionError(f"{url} is in the miniatures")

    monkeypatch.setattr("espnet2_reina.corpora.source.download", refuse)


@pytest.fixture
def any_direction(monkeypatch):
    """T5 translates only from English."""

    class Phrasebook:
        def prefix(self, src, tgt):
            return tgt

        def translate(self, texts, *_):
            return [mini.sentence(text[:2], "mls") for text in texts]

    monkeypatch.setattr(labelling, "_text_model", lambda *_: Phrasebook())


def plan_of(config):
    options = {"stage": 1, "stop_stage": 11, "seed": 0, "ngpu": 0, "num_nodes": 1, "nj": 1, "allow_pipes": False}
    with chdir(config.parents[1]):
        plan = Plan(RunOptions(config=config, **options))
        return plan, plan.variants


@pytest.mark.parametrize(
    "config", sorted(EGS2.glob("*/st1/conf/recipe*.yaml")), ids=lambda p: f"{p.parts[-4]}-{p.stem}"
)
def test_every_config_names_sets_that_its_corpora_have(config):
    plan, variants = plan_of(config)
    for run in (plan, *variants.values()):
        assert {*run.sets} <= {*plan.known_sets} or config.parts[-4] in ("asterisk", "toy", "custom")
        assert 3 in run.training_configs


@pytest.mark.parametrize(
    ("name", "n_test_clips"),
    [
        ("must_c", {f"test_en-{language}": 5 for language in ("de", "fr", "es")}),
        ("cvss_c", {f"test_{language}-en": 2 for language in ("de", "fr", "es")}),
        ("covost2", {f"test_{direction}": 2 for direction in ("de-en", "fr-en", "es-en", "en-de")}),
        ("europarl_st", {f"test_{d}": 1 for d in ("de-en", "fr-en", "es-en", "en-de", "en-fr", "en-es")}),
        ("mls", {"fleurs_test_de-en": 2}),
        ("mosel", {"fleurs_test_de-en": 2}),
        ("ccmatrix", {"europarl_st_test_en-de": 1}),
    ],
)
def test_a_recipe_runs_to_its_end_and_scores_every_test_clip(
    tmp_path, corpora, micro_whisper, any_direction, name, n_test_clips
):
    changes = {"test_sets": list(n_test_clips)} if len(n_test_clips) == 1 else {}
    run_stages(recipe := shrunk(name, tmp_path, micro_whisper, truncated_config=None, **changes), first=1, data=corpora)
    sections = results_of(recipe)["test_sets"]
    assert {name: section["utterances"] for name, section in sections.items()} == n_test_clips
    assert all(("published" in section) == (name in ("must_c", "cvss_c")) for section in sections.values())


def test_reinastream_mixes_every_corpus_in_the_papers_ratios_and_ends_in_its_tables(
    tmp_path, corpora, micro_whisper, any_direction, capsys
):
    tests = ["must_c_test_en-de", "cvss_c_test_fr-en"]
    recipe = shrunk("reinastream", tmp_path, micro_whisper, test_sets=tests)
    full = yaml.safe_load((recipe / "conf/recipe.yaml").read_text())
    variants = {
        tag: {k: v for k, v in changes.items() if k != "test_sets"} for tag, changes in full["variants"].items()
    }
    edit(
        recipe / "conf/small.yaml",
        variants={tag: changes | {"test_sets": tests[:1]} for tag, changes in variants.items()},
    )
    run_stages(recipe, data=corpora)

    (ratios,) = (yaml.safe_load(path.read_text())["mixing_ratios"] for path in recipe.glob("exp/offline_*/train.yaml"))
    starts = ("must_c", "cvss_c", "mls_train_en", "mls", "ccmatrix", "mosel")
    totals = [sum(ratio for name, ratio in ratios.items() if name.startswith(start)) for start in starts]
    assert totals == pytest.approx([1, 1, 2, 6, 4, 4]) and len(ratios) == 22
    assert not [*recipe.glob("dump/raw/mls*/*.ark"), *recipe.glob("dump/raw/mosel*/*.ark")]
    assert "the file is empty" in (recipe / "dump/raw/mls_train_de-en/skipped.txt").read_text()
    assert "of disk" in capsys.readouterr().err

    must_c, cvss_c = results_of(recipe)["test_sets"].values()
    assert {row["policy"] for row in must_c["points"]} == {"reina", *(f"reina, {tag}" for tag in variants)}
    assert [table["ours"]["bounds"] for table in must_c["published"]["tables"]] == [[1.102, 1.965], [1.219, 1.606]]
    assert cvss_c["published"]["tables"][0]["ours"]["bounds"] == [1.637, 5.169]
    assert cvss_c["offline"]["BLEU_signature"] != must_c["offline"]["BLEU_signature"]
    assert len(StreamingTranslator.from_pretrained(recipe / "exp/model").base.tokenizer.directions()) == 10


def test_the_open_config_needs_nothing_that_cannot_be_downloaded(tmp_path, corpora, micro_whisper, any_direction):
    with pytest.raises(SystemExit, match=r"MuST-C .*\. Common Voice "):
        run_stages(
            recipe := shrunk("reinastream", tmp_path, micro_whisper, "recipe_open"), 1, 1, config="conf/recipe.yaml"
        )
    for source in plan_of(recipe / "conf/recipe_open.yaml")[0].corpora:
        source.corpus.check(tmp_path, None)
    run_stages(recipe, 1, 4, data=corpora)
    assert len(list(recipe.glob("dump/labels/[!.]*_train_*"))) == 22


def test_fleurs_runs_on_whisper_and_editing_its_yaml_swaps_the_corpus_and_the_pair(tmp_path, clips, micro_whisper):
    speech = clips[0].read().samples[:32000]
    data = mini.write_files(tmp_path / "corpora", mini.fleurs(speech) | mini.europarl_st(speech))
    recipe = shrunk("fleurs", tmp_path, BASE)
    edit(recipe / "conf/recipe.yaml", corpus_conf={"directions": ["fr-en"]})
    command = [recipe / "run.sh", "--config", "conf/small.yaml", "--data", data, "--stop_stage", "1"]
    assert "needs about 5.0 GB" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    run_stages(recipe, first=2, data=data)
    assert {name: s["utterances"] for name, s in results_of(recipe)["test_sets"].items()} == {"test_fr-en": 2}

    swap = {"corpus": "europarl_st", "corpus_conf": {"directions": ["en-es"]}}
    edit(recipe / "conf/recipe.yaml", based_on="conf/shared/recipe_4gpu.yaml", **swap)
    run_stages(recipe, first=1, data=data, model=micro_whisper)
    assert {name: s["directions"] for name, s in results_of(recipe)["test_sets"].items()} == {"test_en-es": ["en-es"]}


def test_transcripts_are_translated_in_parts_that_survive_a_kill(tmp_path, corpora, micro_whisper, monkeypatch):
    both = {name: {"directions": ["en-de", "en-fr"]} for name in ("mls", "fleurs")}
    recipe = shrunk("mls", tmp_path, micro_whisper, corpora=both, text_translation={"model": T5, "beam": 1})
    run_stages(recipe, 1, 2, data=corpora)
    for module in (parts, labelling):
        monkeypatch.setattr(module, "CLIPS_PER_PART", 1)
    asked, translate = [], TextTranslator.translate

    def killed_once(self, texts, *options):
        asked.extend(texts)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return translate(self, texts, *options)

    monkeypatch.setattr(TextTranslator, "translate", killed_once)
    with pytest.raises(SystemExit):
        run_stages(recipe, 3, 3)
    run_stages(recipe, 3, 3)
    assert len(asked) == 5 and asked[1] == asked[2]
    for target, word in (("de", "heute"), ("fr", "aujourd")):
        (folder,) = recipe.glob(f"dump/labels/mls_train_en-{target}_*")
        assert [word in clip.translation for clip in ClipShard(folder)] == [True, True]
        assert json.loads((folder / "counts.json").read_text())[labelling.MACHINE_TRANSLATED] == 2
    with pytest.raises(UserError, match="no way to translate de into en"):
        labelling._text_model(T5, 0).prefix("de", "en")


def test_an_indexed_clip_that_proves_damaged_is_skipped_in_training(tmp_path, tiny, clips):
    from espnet2_reina.data.dump import Clip

    broken = Clip("broken", str(tmp_path / "gone.opus"), "fr", translation="Gone.", seconds=1)
    ClipShard.write(tmp_path, [broken, Clip(**vars(clips[0]), seconds=3)])
    corpus = LabelledClips(tmp_path, tiny.base.tokenizer)
    assert corpus.readable_sample(0, np.random.default_rng(0))[0] == clips[0].id
