"""Downloads that go on where they stopped."""

import logging
import time
from http import HTTPStatus
from pathlib import Path

import requests
from filelock import FileLock

from espnet2_reina.disk import require_disk
from espnet2_reina.errors import UserError
from espnet2_reina.files import file_digest
from espnet2_reina.progress import progress

logger = logging.getLogger(__name__)

# Tries in a row that bring no new byte.
PATIENCE = 3
SECONDS_BETWEEN_TRIES = 1.0
TIMEOUT_SECONDS = 60
BLOCK_BYTES = 1 << 16


def download(url: str, folder: Path, sha256: str | None = None) -> Path:
    """The file appears only when it has the size that the server states, and the checksum if one is given."""
    path = folder / url.rsplit("/", 1)[1]
    partial, version = (path.with_name(f".{path.name}.{end}") for end in ("partial", "version"))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists() and (not sha256 or file_digest(path) == sha256):
            return path
        logger.info("downloading %s", url)
        most, in_vain = _size(partial), 0
        while cause := _try(url, partial, version):
            most, in_vain = max(most, _size(partial)), 0 if _size(partial) > most else in_vain + 1
            if in_vain == PATIENCE:
                raise UserError(f"could not download {url} ({cause}); run again to go on from where it stopped")
            time.sleep(SECONDS_BETWEEN_TRIES * in_vain)
        version.unlink(missing_ok=True)
        if sha256 and file_digest(partial) != sha256:
            partial.unlink()
            raise UserError(f"{url} does not have the expected checksum")
        partial.replace(path)
    return path


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _try(url: str, partial: Path, version: Path) -> str | None:
    """Returns why the file is not whole yet, if another try may help."""
    headers = {"Accept-Encoding": "identity"}
    if _size(partial) and _size(version):
        # If the file has changed since, the server sends all of it.
        headers |= {"Range": f"bytes={_size(partial)}-", "If-Range": version.read_text()}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                version.unlink(missing_ok=True)
            elif 400 <= status < 500 and status != HTTPStatus.TOO_MANY_REQUESTS:
                raise UserError(
                    f"could not download {url} ({status} {response.reason}); "
                    f"get the file another way, and put it in {partial.parent}"
                )
            if not response.ok:
                return f"{status} {response.reason}"
            n_bytes = int(response.headers.get("Content-Length", 0))
            require_disk(url, n_bytes, partial.parent)
            with (
                partial.open("ab" if status == HTTPStatus.PARTIAL_CONTENT else "wb") as file,
                progress(url.rsplit("/", 1)[1], round(n_bytes / 1e6) or None, "MB") as bar,
            ):
                tag = response.headers.get("ETag", "")
                version.write_text(tag if tag.startswith('"') else response.headers.get("Last-Modified", ""))
                start = file.tell()
                # The library raises an error if the body is shorter than its stated length.
                for block in response.iter_content(BLOCK_BYTES):
                    file.write(block)
                    bar.update(round((file.tell() - start) / 1e6) - bar.n)
    except requests.RequestException as error:
        return type(error).__name__
    return None
