"""Audio in Kaldi archives. Kaldi's readers would also unpickle entries; this does not."""

from pathlib import Path

from espnet2_reina.errors import UserError


def read_archive_entry(archive: Path, offset: int) -> bytes:
    """The audio file at an offset: a WAV file, or another kind as in ESPnet's `flac.ark`."""
    try:
        with archive.open("rb") as file:
            file.seek(offset)
            header = file.read(8)
            if len(header) == 8 and header.startswith(b"RIFF"):
                return header + file.read(int.from_bytes(header[4:], "little"))
            if len(header) == 8 and header.startswith(b"AUDIO"):
                # One byte says how many more hold the length.
                file.seek(offset + 6)
                return file.read(min(int.from_bytes(file.read(header[5]), "little"), archive.stat().st_size))
    except OSError as error:
        raise UserError(f"cannot read the archive: {error.strerror}") from None
    raise UserError("the archive entry is not WAV audio or FLAC audio; features and pickles are not read")
