"""Unpacking a corpus's archives."""

import io
import tarfile
import zlib
from pathlib import Path

from filelock import FileLock

from espnet2_reina.disk import require_disk
from espnet2_reina.errors import UserError
from espnet2_reina.files import replacing_folder

AR_MAGIC = b"!<arch>\n"
AR_HEADER_BYTES = 60
STAMP = ".unpacked"
# tarfile lists every member that it has passed, which would take gigabytes.
REMEMBERED_MEMBERS = 1000


def unpack(archive: Path, folder: Path, ending: str = "") -> Path:
    """Unpack a tar file or a Debian package, once: the files whose names have the ending, and nothing outside."""
    stamp = f"{archive.stat().st_size} {archive.stat().st_mtime_ns} {ending}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if (folder / STAMP).is_file() and (folder / STAMP).read_text() == stamp:
            return folder
        with replacing_folder(folder) as partial:
            require_disk(f"unpacking {archive}", 0 if ending else archive.stat().st_size, partial)
            try:
                _extract(archive, partial, ending)
            except (tarfile.TarError, EOFError, ValueError, zlib.error) as error:
                cause = str(error).splitlines()[0]
                raise UserError(f"{archive} is damaged or unsafe ({cause}); delete it and fetch it again") from None
            (partial / STAMP).unlink(missing_ok=True)
            (partial / STAMP).write_text(stamp)
    return folder


def _extract(archive: Path, folder: Path, ending: str) -> None:
    with (
        archive.open("rb") as file,
        tarfile.open(fileobj=_debian_payload(file) if archive.suffix == ".deb" else file) as tar,
    ):
        while member := tar.next():
            if member.name.endswith(ending):
                tar.extract(member, folder, filter="data")
            del tar.members[:-REMEMBERED_MEMBERS]  # type: ignore[attr-defined]
        # A tar file that is cut at a header reads as a shorter one; a whole one ends in zeros.
        assert tar.fileobj is not None
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short")


def _debian_payload(file: io.BufferedReader) -> io.BytesIO:
    """A Debian package is an `ar` archive, with its files in the member data.tar.*."""
    if file.read(len(AR_MAGIC)) == AR_MAGIC:
        while header := file.read(AR_HEADER_BYTES):
            size = int(header[48:58])
            member = file.read(size + size % 2)[:size]
            if header.startswith(b"data.tar"):
                return io.BytesIO(member)
    raise ValueError("not a Debian package")
