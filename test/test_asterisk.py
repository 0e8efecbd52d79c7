import functools
import http.server
import io
import tarfile
import threading
from pathlib import Path

import pytest

from espnet2_reina import UserError
from espnet2_reina.corpora import asterisk
from espnet2_reina.corpora.archives import download, unpack
from espnet2_reina.corpora.asterisk import Asterisk, families


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


@pytest.fixture
def server(tmp_path):
    (served := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield served, f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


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


def test_upstream_serves_when_debian_does_not_and_a_users_folder_gives_the_same(tmp_path, server, monkeypatch):
    served, address = server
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


def test_a_download_with_the_wrong_checksum_is_not_kept(tmp_path, server):
    served, address = server
    (served / "a.deb").write_bytes(b"changed")
    with pytest.raises(UserError, match="checksum"):
        download(f"{address}/a.deb", tmp_path / "downloads", "0" * 64)
    assert not list(Path(tmp_path, "downloads").iterdir())


def test_nothing_is_unpacked_outside_the_folder(tmp_path):
    write_tar(tmp_path / "a.tar.gz", {"../outside": b"x"})
    with pytest.raises(UserError, match="unsafe"):
        unpack(tmp_path / "a.tar.gz", tmp_path / "inside")
    assert not (tmp_path / "outside").exists()
