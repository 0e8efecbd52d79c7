import pytest
from miniatures import write_tar

from espnet2_reina import UserError
from espnet2_reina.corpora import asterisk
from espnet2_reina.corpora.asterisk import Asterisk, families


def test_the_real_corpus_splits_by_family_alike_in_every_language(asterisk_sets, prompts):
    assert {name: len(clips) for name, clips in asterisk_sets.items()} == {
        "train": 908,
        "dev": 60,
        "test": 80,
    }
    for key in (lambda clip: clip.id[3:], lambda clip: clip.translation.lower()):
        train, dev, test = ({key(clip) for clip in clips} for clips in asterisk_sets.values())
        assert not (train & dev or train & test or dev & test)
    assert "fr-ascending-2tone" not in prompts
    assert prompts["fr-auth-thankyou"].transcript == "Merci."


def test_prompts_that_differ_in_one_word_are_a_family():
    english = {
        "a": "To repeat it, press one.",
        "b": "To repeat it, press two.",
        "c": "Goodbye.",
        "d": "",
        "e": "",
    }
    assert sorted(families(english)) == [["a", "b"], ["c"], ["d"], ["e"]]


def test_upstream_serves_when_debian_does_not_and_a_users_folder_gives_the_same(tmp_path, file_server, monkeypatch):
    served, address = file_server.folder, file_server.address
    monkeypatch.setattr(asterisk, "DEBIAN", address + "/missing-{}.deb")
    monkeypatch.setattr(asterisk, "UPSTREAM", address + "/asterisk-core-sounds-{}.tar.gz")
    for language, text in {"en": "One: more [sic]", "fr": "Un"}.items():
        transcript = f"\ufeff; a: comment\r\n\r\nbeep: [tone]\r\ndigits/1: {text}\r\n".encode()
        members = {
            f"core-sounds-{language}.txt": transcript,
            "digits/1.g722": bytes(800),
            "beep.g722": bytes(800),
        }
        write_tar(served / f"asterisk-core-sounds-{language}.tar.gz", members)
    for data in (None, served, tmp_path / "downloads" / "unpacked"):
        (clip,) = Asterisk(languages=["fr"]).prepare(tmp_path / "downloads", data)["train"]
        assert (clip.id, clip.transcript, clip.translation) == ("fr-digits_1", "Un", "One: more")
        assert clip.read().seconds == 0.1
    with pytest.raises(UserError, match=r"could not download.*--data"):
        Asterisk(languages=["es"]).prepare(tmp_path / "downloads", None)
