"""Fetching and unpacking a corpus's archives."""

import io
import logging
import tarfile
from pathlib import Path

import pooch

from espnet2_reina.errors import UserError

AR_MAGIC = b"!<arch>\n"
AR_HEADER_BYTES = 60

logger = logging.getLogger(__name__)


def download(url: str, folder: Path, sha256: str | None = None) -> Path:
    """The file appears only when it is whole, and is not fetched twice."""
    name = url.rsplit("/", 1)[1]
    pooch.get_logger().setLevel(logging.WARNING)
    if not (folder / name).exists():
        logger.info("downloading %s", url)
    try:
        return Path(pooch.retrieve(url, sha256, name, folder))
    except ValueError:
        raise UserError(f"{url} does not have the expected checksum") from None
    except OSError as error:
        raise UserError(f"could not download {url} ({type(error).__name__})") from None


def unpack(archive: Path, folder: Path) -> None:
    """Unpack a tar file or a Debian package. Nothing is written outside the folder."""
    try:
        with archive.open("rb") as file:
            source = _debian_payload(file) if archive.suffix == ".deb" else file
            with tarfile.open(fileobj=source) as tar:
                tar.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{archive} is damaged or unsafe ({cause}); delete it and fetch it again") from None


def _debian_payload(file: io.BufferedReader) -> io.BytesIO:
    """A Debian package is an `ar` archive, with its files in the member data.tar.*."""
    if file.read(len(AR_MAGIC)) == AR_MAGIC:
        while header := file.read(AR_HEADER_BYTES):
            size = int(header[48:58])
            member = file.read(size + size % 2)[:size]
            if header.startswith(b"data.tar"):
                return io.BytesIO(member)
    raise ValueError("not a Debian package")
