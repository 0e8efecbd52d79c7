"""Each reader, on a miniature of its native layout."""

import logging
import tracemalloc
from collections import Counter

import miniatures as mini
import numpy as np
import pytest
from miniatures import TIDY_TRAP, packed, sentence, write_files

from espnet2_reina import UserError
from espnet2_reina.corpora import corpus_class, covost2, cvss_c, europarl_st, fleurs, mls, mosel, must_c
from espnet2_reina.corpora.native import Part
from espnet2_reina.corpora.source import Source


@pytest.fixture(scope="module")
def speech(clips):
    return clips[0].read().samples[:24000]


@pytest.fixture
def read(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("espnet2_reina"), "propagate", True)

    def sets(corpus, layout, *names, **settings):
        data = write_files(tmp_path / "my data", layout) if layout else None
        prepared = corpus_class(corpus).parse(settings).prepare(tmp_path / "downloads", data)
        return [list(prepared[name]) for name in names]

    return sets


def holds(clip, speech):
    heard = clip.read().for_model()
    n = min(len(heard), len(speech))
    return abs(len(heard) - len(speech)) < 1600 and np.corrcoef(heard[:n], speech[:n])[0, 1] > 0.8


@pytest.mark.parametrize("version", [1, 2])
def test_must_c(read, speech, caplog, version):
    layout = {f"MUSTC_v{v}.0_en-de.tar.gz": packed(mini.must_c(speech * v / 2, "de", v)) for v in (1, 2)}
    read("must_c", layout, "dev", directions=["en-de"], version=3 - version)  # the other one is unpacked too
    train, test, he = read(
        "must_c", layout, "train_en-de", "test_en-de", "he_en-de", directions=["en-de"], version=version
    )
    assert [(clip.start, clip.end) for clip in train] == [(0, 1.5), (10, 11.5), (10, 10.2)]
    assert [clip.translation for clip in train[:2]] == [sentence("de", "train0") + TIDY_TRAP, sentence("de", "train1")]
    np.testing.assert_allclose(train[1].read().samples, speech * version / 2, atol=1e-4)
    assert "left out 1 of 5 rows: no speech" in caplog.text
    assert len({clip.id for clip in test}) == 5 and test[2].transcript == "(Applause)"
    assert he[-1].read(any_length=True).seconds == 31


def test_files_that_are_not_aligned_are_named(read, speech):
    layout = mini.must_c(speech, "fr")
    layout["en-fr/data/dev/txt/dev.en"] += "\n\n"
    assert len(read("must_c", layout, "dev", directions=["en-fr"])[0]) == 2
    layout["en-fr/data/dev/txt/dev.fr"] = "Une seule.\n"
    with pytest.raises(UserError, match=r"dev\.fr ends after 1 entries, but .*dev\.yaml goes on"):
        read("must_c", layout, "dev", directions=["en-fr"])


@pytest.mark.parametrize(
    ("corpus", "directions", "cause"),
    [
        (
            "must_c",
            ["en-de", "en-ja"],
            r"MUSTC_v1\.0_en-de\.tar\.gz, MUSTC_v2\.0_en-ja.*put it in .*downloads, or .*--data",
        ),
        ("cvss_c", ["de-en", "zh-en"], r"Common Voice .* de, zh-CN, as de\.tar\.gz .*--data"),
        ("covost2", ["en-fr"], "there is no en-fr"),
        ("fleurs", ["sw-en"], "name for sw under configs"),
    ],
)
def test_what_cannot_be_had_is_said_in_one_message(read, corpus, directions, cause):
    with pytest.raises(UserError, match=cause):
        read(corpus, None, directions=directions)


def serve(server, monkeypatch, module, layout, name="URL", address=None):
    """In place of the real address's host and folders."""
    write_files(server.folder, layout)
    monkeypatch.setattr(module, name, server.address + (address or "/" + getattr(module, name).rsplit("/", 1)[1]))


def test_covost2(read, speech, file_server, monkeypatch, caplog):
    serve(file_server, monkeypatch, covost2, {"covost_v2.de_en.tsv.tar.gz": packed(mini.covost2("de", "en"))})
    layout = {"de.tar.gz": packed(mini.common_voice(speech, "de"))}
    train, dev, test = read("covost2", layout, "train_de-en", "dev", "test_de-en", directions=["de-en"])
    names = [[clip.id.rsplit("_", 1)[1] for clip in clips] for clips in (train, dev, test)]
    assert names == [["train0", "train1", "more0"], ["dev0", "dev1"], ["test0", "test1"]]
    assert (test[0].transcript, test[0].translation) == (
        sentence("de", "test") + TIDY_TRAP,
        '"' + sentence("en", "test"),
    )
    assert holds(test[0], speech)
    assert "test_de-en, de-en: left out 1 of 3 rows: not in this copy" in caplog.text


def test_cvss_c_takes_common_voices_speech_and_not_its_own(read, speech, file_server, monkeypatch, tmp_path):
    serve(file_server, monkeypatch, cvss_c, {"cvss_c_zh_en_v1.0.tar.gz": packed(mini.cvss_c("fr"))})
    layout = {f"cv/zh-CN/{name}": content for name, content in mini.common_voice(speech, "fr").items()}
    ((clip, _),) = read("cvss_c", layout, "test_zh-en", directions=["zh-en"])
    assert (clip.src_lang, clip.translation) == ("zh", "this is the test one") and holds(clip, speech)
    assert not list(tmp_path.glob("downloads/**/*.wav"))


@pytest.mark.parametrize("held", [False, True])
def test_fleurs_pairs_languages_by_sentence(read, speech, file_server, monkeypatch, held):
    serve(file_server, monkeypatch, fleurs, {} if held else mini.fleurs(speech))
    layout = mini.fleurs(speech) if held else None
    train, to_english, to_french = read(
        "fleurs", layout, "train_de-en", "test_de-en", "test_de-fr", directions=["de-en", "de-fr"]
    )
    assert [len(clips) for clips in (train, to_english, to_french)] == [2, 2, 3]
    assert {clip.translation for clip in to_english} == {sentence("en", "test1") + TIDY_TRAP}
    np.testing.assert_array_equal(to_french[2].read().samples, speech)


def test_europarl_st(read, speech, file_server, monkeypatch):
    serve(file_server, monkeypatch, europarl_st, {"v1.1.tar.gz": packed(mini.europarl_st(speech))})
    (dev,) = read("europarl_st", None, "dev", directions=["de-fr", "de-en"])
    assert [(clip.start, clip.end, clip.translation) for clip in dev] == [
        (2, 3.5, sentence(language, "dev") + TIDY_TRAP) for language in ("fr", "en")
    ]
    assert dev[0].id != dev[1].id and holds(dev[0], speech)


@pytest.mark.parametrize("codec", ["opus", "flac"])
def test_mls(read, speech, file_server, monkeypatch, codec):
    serve(
        file_server,
        monkeypatch,
        mls,
        {f"mls_french{'_opus' * (codec == 'opus')}.tar.gz": packed(mini.mls(speech, "fr", codec))},
    )
    ((first, _, _),) = read("mls", None, "train_fr-en", directions=["fr-en"], codec=codec)
    assert (first.start, first.speaker, first.lacks_translation) == (0, "10", True) and holds(first, speech)


@pytest.mark.parametrize("form", ["raw", "cut", "download"])
def test_mosel(read, speech, file_server, monkeypatch, caplog, form):
    layout, event = mini.mosel(speech), "20190118-0900-PLENARY-10_de"
    if form == "cut":
        layout[f"unlabelled_data/de/2019/{event}_0.ogg"] = mini.encoded(speech, "ogg", "flac")
    if form == "download":
        archives = {
            "de_2019_2": {f"de/2019/{event}.ogg": layout[f"raw_audios/de/2019/{event}.ogg"]},
            "de_2019": {"de/x": ""},
        }
        served = {f"audios/{name}.tar": packed(members, "w") for name, members in archives.items()}
        served["annotations/unlabelled_v2.tsv.gz"] = layout["unlabelled_data/unlabelled_v2.tsv.gz"]
        serve(file_server, monkeypatch, mosel, served, "VOXPOPULI_URL")
        serve(file_server, monkeypatch, mosel, layout, address="/{1}")
    ((clip, *rest),) = read("mosel", None if form == "download" else layout, "train_de-de", directions=["de-de"])
    assert (clip.transcript, clip.tasks, len(rest)) == (sentence("de", 0) + TIDY_TRAP, ["asr"], form == "cut")
    assert holds(clip, speech)
    assert "hallucination" in caplog.text and "another language" in caplog.text


def test_ccmatrix_serves_both_directions_from_one_archive(read):
    there, back = read(
        "ccmatrix", mini.ccmatrix("de-en"), "train_de-en", "train_en-de", directions=["de-en", "en-de"], text_pairs=3
    )
    assert [pair.transcript for pair in there] == [sentence("de", 0) + TIDY_TRAP, sentence("de", 4), sentence("de", 5)]
    assert [(pair.translation, pair.transcript) for pair in back] == [(p.transcript, p.translation) for p in there]
    assert {pair.audio for pair in there} == {""}


def test_a_join_holds_no_table_in_memory(read, tmp_path):
    def peak(n_rows):
        names = [f"{number}.mp3" for number in range(n_rows)]
        layout = {
            "de/validated.tsv": mini.table(("client_id", "path", "sentence"), *(("a", name, name) for name in names)),
            "covost_v2.de_en.tsv": mini.table(
                ("path", "translation", "split"), *((name, "b", "train") for name in names)
            ),
            "de/clips/0.mp3": "",
        }
        write_files(tmp_path / "downloads", layout)
        tracemalloc.start()
        read("covost2", None, "train_de-en", directions=["de-en"])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(5000) < peak(500) + 20 * 4500


def test_the_real_segment_list_and_table_are_read_whole(reference_data):
    layouts = reference_data / "layouts"
    segments = list(must_c.read_segments(layouts / "must_c.tst-COMMON.yaml"))
    assert len(segments) == (layouts / "must_c.tst-COMMON.yaml").read_bytes().count(b"\n")
    assert all(segment.keys() >= {"wav", "offset", "duration"} for segment in segments)
    corpus, source = covost2.CoVoST2(directions=["pt-en"]), Source(layouts, None)
    sizes = [len(list(corpus.translations(source, Part(split, "pt", "en")))) for split in mini.SPLITS]
    splits = Counter(
        line.split(b"\t")[-1].strip() for line in (layouts / "covost_v2.pt_en.tsv").read_bytes().split(b"\n")
    )
    assert sizes == [splits[b"train"] + splits[b"train_covost"], splits[b"dev"], splits[b"test"]]
