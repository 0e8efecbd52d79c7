import hashlib
import random
import tarfile
from types import SimpleNamespace

import pytest
from miniatures import write_tar

from espnet2_reina import UserError
from espnet2_reina.corpora.archives import unpack
from espnet2_reina.corpora.downloading import BLOCK_BYTES, download

CONTENT = random.Random(0).randbytes(10 * BLOCK_BYTES)


@pytest.fixture
def fetch(file_server, tmp_path):
    (file_server.folder / "a.tar").write_bytes(CONTENT)
    return lambda *checksum: download(f"{file_server.address}/a.tar", tmp_path / "downloads", *checksum).read_bytes()


def test_a_cut_connection_goes_on_where_it_stopped_and_a_whole_file_is_not_fetched_again(fetch, file_server):
    file_server.faults = [("cut", 2 * BLOCK_BYTES), 503, *[("cut", BLOCK_BYTES)] * 4]
    assert fetch(hashlib.sha256(CONTENT).hexdigest()) == fetch() == CONTENT
    assert [start / BLOCK_BYTES for start in file_server.starts] == [0, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("change", ["none", "the file", "no ranges"])
def test_another_run_resumes_only_the_same_file(fetch, file_server, tmp_path, change):
    file_server.faults = [("cut", BLOCK_BYTES), *[("cut", 0)] * 3]
    with pytest.raises(UserError, match="run again to go on"):
        fetch()
    assert not (tmp_path / "downloads/a.tar").exists()
    (file_server.folder / "a.tar").write_bytes(now := CONTENT[::-1] if change == "the file" else CONTENT)
    file_server.knows_ranges = change != "no ranges"
    assert fetch() == now
    assert file_server.starts[-1] == (BLOCK_BYTES if change == "none" else 0)


def test_a_403_says_where_to_put_the_file(fetch, file_server):
    file_server.faults = [403, 403]
    with pytest.raises(UserError, match=r"403 Forbidden.*put it in .*downloads"):
        fetch()
    assert file_server.faults == [403]


def test_a_download_with_the_wrong_checksum_is_not_kept(fetch, tmp_path):
    with pytest.raises(UserError, match="checksum"):
        fetch("0" * 64)
    assert not any(path.stat().st_size for path in (tmp_path / "downloads").iterdir())


def test_a_download_that_cannot_fit_is_refused_before_it_starts(fetch, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="needs about 1 MB of disk"):
        fetch()


@pytest.mark.parametrize("link", [False, True])
def test_nothing_is_unpacked_outside_the_folder(tmp_path, link):
    (tmp_path / "work").mkdir()
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        if link:
            (member := tarfile.TarInfo("up")).type, member.linkname = tarfile.SYMTYPE, ".."
            tar.addfile(member)
        tar.addfile(tarfile.TarInfo("up/outside" if link else "../outside"))
    with pytest.raises(UserError, match="unsafe"):
        unpack(tmp_path / "a.tar", tmp_path / "work/inside")
    assert not [*tmp_path.rglob("outside"), *tmp_path.glob("work/inside")]


@pytest.mark.parametrize(("name", "kept_bytes"), [("a.tar.gz", 5000), ("a.tar", 512 + 4096), ("a.tar", 6000)])
def test_an_archive_that_is_cut_short_leaves_no_folder(tmp_path, name, kept_bytes):
    write_tar(archive := tmp_path / name, {"one": CONTENT[:4096], "two": CONTENT[4096:8192]})
    assert (unpack(archive, tmp_path / "whole") / "two").read_bytes() == CONTENT[4096:8192]
    archive.write_bytes(archive.read_bytes()[:kept_bytes])
    with pytest.raises(UserError, match="damaged"):
        unpack(archive, tmp_path / "cut")
    assert not (tmp_path / "cut").exists()
