"""Data directories as ESPnet's must_c and covost2 recipes write them, and other toolkits' manifests."""

import json
import re
from dataclasses import replace

import miniatures as mini
import numpy as np
import pytest
from conftest import TINY_OPTIONS
from recipes import run_stages, shrunk
from sacremoses import MosesTokenizer

from espnet2_reina import StreamingTranslator, UserError
from espnet2_reina.config import read_yaml
from espnet2_reina.corpora.covost2 import CoVoST2
from espnet2_reina.corpora.fleurs import Fleurs
from espnet2_reina.data.dump import ClipShard
from espnet2_reina.data.kaldi import write_data_dir
from espnet2_reina.data.manifest import read_manifest
from espnet2_reina.data.utterance import Utterance

TEXTS = {
    "en": ["It's me, and I don't know your password.", 'She said: "Press the pound key (twice)!"'],
    "de": [
        "Ich bin's, und ich kenne bis 06:30 Ihr Passwort und/oder Ihren Namen nicht.",
        'Sie sagte: "Drücken Sie die Raute (zweimal)!"',
    ],
    "fr": ["C'est moi, et je n'ai pas votre mot de passe.", "Elle l'a dit, appuyez sur la touche (deux fois)."],
}
IDS = ["ted_00007_0000000_0003000", "ted_00007_0004000_0007000"]
SPANS = [(0, 3), (4, 7)]


def rows(values):
    return "".join(f"{key} {value}\n" for key, value in zip(IDS, values, strict=True))


def espnet_directory(folder, source, target, talk="talk.wav", cases=("tc", "lc", "lc.rm")):
    """As in must_c: tokenised texts in three cases, `text` a copy of the source's last, and no language tables."""
    tables = {
        "wav.scp": f"ted_00007 cat '{talk}' |\n",
        "segments": rows(f"ted_00007 {start:.2f} {end:.2f}" for start, end in SPANS),
        "utt2spk": rows(["ted_00007"] * 2),
        "spk2utt": f"ted_00007 {' '.join(IDS)}\n",
    }
    for language in (target, source):
        texts = TEXTS[language.split("-")[0]]
        forms = {"tc": texts, "lc": [text.lower() for text in texts]}
        forms["lc.rm"] = [re.sub(r"[^\w' ]", "", text) for text in forms["lc"]]
        for case in cases:
            tokenised = (MosesTokenizer(language[:2]).tokenize(text, return_str=True) for text in forms[case])
            tables["text"] = tables[f"text.{case}.{language}"] = rows(tokenised)
    return mini.write_files(folder, tables)


def read(folder, *languages):
    source, target = (*languages, None, None)[:2]
    clips = read_manifest(folder, source, True, *[target] * bool(target))
    return {clip.direction for clip in clips}, [c.transcript for c in clips], [c.translation for c in clips]


@pytest.mark.parametrize(("source", "target"), [("en", "de"), ("de", "en"), ("fr", "en"), ("en", "fr")])
def test_the_direction_and_the_untokenised_texts_are_read(tmp_path, source, target):
    expected = ({f"{source}-{target}"}, TEXTS[source], TEXTS[target])
    assert read(espnet_directory(tmp_path / "mine", source, target), source) == expected
    assert read(tmp_path / "mine", None, target) == expected
    assert read(espnet_directory(tmp_path / f"tst-COMMON.{source}-{target}", source, target)) == expected


def test_covost2s_layout_with_a_region_in_its_names_is_read(tmp_path):
    folder = espnet_directory(tmp_path / "dev.de-DE-en", "de-DE", "en")
    for name in ("text", "segments"):
        (folder / name).unlink()
    (folder / "wav.scp").write_text(rows(f"ffmpeg -i {n}.mp3 -f wav -ar 16000 -ab 16 -ac 1 - |" for n in range(2)))
    assert read(folder) == ({"de-en"}, TEXTS["de"], TEXTS["en"])


def test_an_unclear_direction_is_asked_for(tmp_path):
    espnet_directory(tmp_path, "en", "de")
    with pytest.raises(UserError, match=r"no source language \(there are texts in de and en\).*--source-lang"):
        read(tmp_path)
    espnet_directory(tmp_path, "en", "fr")
    with pytest.raises(UserError, match=r"could be de or fr.*--target-lang"):
        read(tmp_path, "en")
    assert read(tmp_path, "en", "fr")[2] == TEXTS["fr"]


@pytest.mark.parametrize("languages", [("de", None), (None, "en")])
def test_options_that_turn_a_directorys_direction_round_are_refused(tmp_path, languages):
    with pytest.raises(UserError, match="name says en into de"):
        read(espnet_directory(tmp_path / "dev.en-de", "en", "de"), *languages)


def test_references_that_failed_to_export_do_not_turn_the_direction_into_english(tmp_path):
    (espnet_directory(tmp_path, "en", "de", cases=["tc"]) / "text.tc.de").write_text("")
    assert read(tmp_path, "en") == ({"en-de"}, TEXTS["en"], ["", ""])


def test_transcripts_in_two_languages_are_not_taken_for_each_others_translations(tmp_path):
    write_data_dir(tmp_path, [Utterance(code, "/a.wav", code, transcript=TEXTS[code][0]) for code in ("de", "fr")])
    for name in ("utt2tgt_lang", "text.en"):
        (tmp_path / name).unlink()
    assert read(tmp_path) == ({"de-en", "fr-en"}, [TEXTS["de"][0], TEXTS["fr"][0]], ["", ""])


def test_plain_text_is_read_as_the_language_that_it_is_in(tmp_path):
    def read_plain(language, *languages):
        mini.write_files(tmp_path, {"wav.scp": rows(["a.wav", "b.wav"]), "text": rows(TEXTS[language])})
        return read(tmp_path, *languages)

    assert read_plain("en", "de") == ({"de-en"}, ["", ""], TEXTS["en"])
    assert read_plain("de", "de") == ({"de-en"}, TEXTS["de"], ["", ""])
    assert read_plain("de", "en", "de") == ({"en-de"}, ["", ""], TEXTS["de"])
    with pytest.raises(UserError, match="--target-lang de"):
        read_plain("de", "en")
    (tmp_path / "text").write_text(rows(["it &apos;s me .", "yes , that is what it is ."]))
    assert read(tmp_path, "de")[2] == ["it's me.", "yes, that is what it is."]


def test_references_whose_ids_no_clip_has_are_counted(reina, tmp_path, capsys):
    mini.write_files(tmp_path, {"wav.scp": "a a.wav\n", "text.en": "a.wav Yes.\nb.wav No.\n"})
    with pytest.raises(SystemExit, match="No such file"):
        reina("evaluate", tmp_path, "--source-lang", "de", "--output", tmp_path / "out", *TINY_OPTIONS)
    assert "text.en: 2 texts have no clip" in capsys.readouterr().err


def test_a_manifest_never_scores_other_languages_as_english(tmp_path):
    (path := tmp_path / "a.tsv").write_text(mini.table(("id", "audio", "translation"), ("a", "a.wav", TEXTS["de"][0])))
    with pytest.raises(UserError, match=r"perhaps German.*--target-lang de"):
        read_manifest(path, "en")
    assert read(path, "en", "de")[0] == {"en-de"}


def test_fairseqs_manifests_are_read_or_refused_by_name(tmp_path):
    header = ("id", "audio", "n_frames", "tgt_text", "speaker", "src_text")
    (path := tmp_path / "a.tsv").write_text(mini.table(header, ("a", "a.wav", 9, r"He said \"yes\".", "s", "Ja.")))
    assert read(path, "de") == ({"de-en"}, ["Ja."], ['He said "yes".'])
    for audio in ("fbank80.zip:1234:5678", "talk.wav:16000:32000", "a.npy"):
        path.write_text(mini.table(header, ("a", audio, 9, "Yes.", "s", "Ja.")))
        with pytest.raises(UserError, match=r"line 2: .* fairseq's"):
            read(path, "de")


@pytest.fixture
def talk(tmp_path, clips):
    parts = [np.pad(clip.read().samples, (0, 64000))[:64000] for clip in (clips[0], clips[2])]
    return mini.write_files(tmp_path, {"talk.wav": mini.wav(np.concatenate(parts))}) / "talk.wav"


def offline_and_streamed(reina, clips, output, *options):
    reina("evaluate", clips, "--output", output, "--allow-pipes", *TINY_OPTIONS, "--policy", "edatt", *options)
    (section,) = json.loads((output / "results.json").read_text())["test_sets"].values()
    keys = ("BLEU", "chrF", "AL", "LAAL", "BLEU_signature")
    return section["directions"], [{key: row[key] for key in keys} for row in (section["offline"], *section["points"])]


@pytest.mark.parametrize(("source", "target"), [("fr", "en"), ("en", "de")])
def test_a_directory_and_a_manifest_of_the_same_clips_score_alike(
    reina, tiny, tmp_path, talk, monkeypatch, source, target
):
    # Whisper writes only English, which serves to compare two readings of the same references.
    prompt = tiny.base.tokenizer.prompt
    monkeypatch.setattr(tiny.base.tokenizer, "prompt", lambda *_: prompt("fr", "en"))
    monkeypatch.setattr(StreamingTranslator, "from_pretrained", lambda **_: tiny)
    folder = espnet_directory(tmp_path / f"test.{source}-{target}", source, target, talk)
    cells = [
        (key, talk, source, target, text, *span) for key, text, span in zip(IDS, TEXTS[target], SPANS, strict=True)
    ]
    header = ("id", "audio", "src_lang", "tgt_lang", "translation", "start", "end")
    (tmp_path / "plain.tsv").write_text(mini.table(header, *cells))
    plain = offline_and_streamed(reina, tmp_path / "plain.tsv", tmp_path / "a")
    assert offline_and_streamed(reina, folder, tmp_path / "b", "--source-lang", source) == plain
    assert plain[0] == [f"{source}-{target}"] and plain[1][1]["chrF"] > 0


def test_references_in_lower_case_alone_are_read_and_both_sides_are_normalised(reina, tmp_path, talk):
    folder = espnet_directory(tmp_path / "test", "fr", "en", talk, cases=["lc.rm"])
    assert read(folder, "fr")[2] == ["it's me and i don't know your password", "she said press the pound key twice"]
    found = offline_and_streamed(reina, folder, tmp_path / "a", "--source-lang", "fr")
    assert "norm:lower" in found[1][0]["BLEU_signature"]


@pytest.mark.parametrize(("suffix", "options"), [(".en-de", {}), ("", {"src_lang": "en"}), ("", {"tgt_lang": "de"})])
def test_a_recipe_trains_on_the_untokenised_german(tmp_path, talk, micro_whisper, suffix, options):
    for name in ("train", "dev", "tst-COMMON"):
        espnet_directory(tmp_path / f"espnet/{name}{suffix}", "en", "de", talk)
    recipe = shrunk("custom", tmp_path, micro_whisper, "recipe_4gpu")
    run_stages(recipe, 1, 3, data=tmp_path / "espnet", allow_pipes=True, **options)
    for name in ("train", "test"):
        (labels,) = recipe.glob(f"dump/labels/{name}_*")
        assert [(clip.direction, clip.translation) for clip in ClipShard(labels)] == [("en-de", t) for t in TEXTS["de"]]


def test_stage_2_finds_an_empty_test_reference(tmp_path, talk, micro_whisper):
    recipe, clip = shrunk("custom", tmp_path, micro_whisper), Utterance("a", str(talk), "fr", translation="Yes")
    for name in ("train", "dev", "test"):
        write_data_dir(recipe / "data" / name, [clip, replace(clip, id="b", translation="")])
    with pytest.raises(SystemExit, match="data/test: b has no translation"):
        run_stages(recipe, 2, 2)
    assert not (recipe / "dump").exists()


def test_stage_2_lists_cut_clips_and_notices_changed_audio_in_a_large_set(tmp_path, talk, micro_whisper, monkeypatch):
    monkeypatch.setattr("espnet2_reina.recipe.plan.LARGE_TABLES_BYTES", 0)
    recipe, whole = shrunk("custom", tmp_path, micro_whisper), talk.read_bytes()
    (other := tmp_path / "other.wav").write_bytes(whole)
    for name in ("train", "dev", "test"):
        write_data_dir(recipe / "data" / name, [Utterance(path.stem, str(path), "fr") for path in (talk, other)])
    run_stages(recipe, 2, 2)
    other.write_bytes(whole[: 44 + 64000])
    run_stages(recipe, 2, 2)
    assert [[clip.seconds for clip in ClipShard(recipe / "dump/raw" / n)] for n in ("train", "test")] == [[8], [2, 8]]
    assert all("cut short" in (recipe / f"dump/raw/{name}/skipped.txt").read_text() for name in ("train", "test"))


def test_fleurs_cells_are_unquoted(tmp_path):
    texts = {"de_de": '"Eine Suche nach ""Kurs"""', "en_us": '"A search for ""course"""'}
    layout = {
        f"{name}/test.tsv": mini.table((1, "1.wav", text, "x", "x |", 64000, "MALE")) for name, text in texts.items()
    }
    data = mini.write_files(tmp_path / "data", layout | {"en_us/audio/test/1.wav": ""})
    (clip,) = Fleurs(directions=["en-de"]).prepare(tmp_path, data)["test_en-de"]
    assert (clip.transcript, clip.translation) == ('A search for "course"', 'Eine Suche nach "Kurs"')


def test_a_later_common_voices_quoted_sentences_are_unquoted(tmp_path):
    validated = mini.table(("client_id", "path", "sentence"), ("s", "a.mp3", '"Er sagte ""ja""."'))
    translations = mini.table(("path", "translation", "split"), ("a.mp3", '"Yes"', "test"))
    layout = {"de/validated.tsv": validated, "de/clips/a.mp3": "", "covost_v2.de_en.tsv": translations}
    (clip,) = CoVoST2(directions=["de-en"]).prepare(tmp_path, mini.write_files(tmp_path, layout))["test_de-en"]
    assert (clip.transcript, clip.translation) == ('Er sagte "ja".', '"Yes"')


def test_a_yaml_key_that_is_given_twice_is_refused_with_its_line(tmp_path):
    from espnet2_reina.bin import reina_train

    (path := tmp_path / "a.yaml").write_text("a: &a {lr: 1}\nb:\n  <<: *a\n  lr: 2\n")
    assert read_yaml(path)["b"] == {"lr": 2}
    path.write_text("max_epoch: 1\noptim_conf:\n  lr: 1\n  lr: 2\n")
    with pytest.raises(UserError, match=r"a\.yaml, line 4: lr is given twice, first on line 3"):
        read_yaml(path)
    with pytest.raises(SystemExit, match="line 4: lr is given twice"):
        reina_train.main([f"--config={path}"])
