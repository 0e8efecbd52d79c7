"""Tables in which any text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence


def plain(text: str) -> str:
    """Names and paths stay text, whatever Markdown or HTML they hold."""
    return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", " ".join(text.split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [*(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), ""]


def number(value: float | None, digits: int, interval: Sequence[float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:z.{digits}f}" + (f" ({interval[0]:z.{digits}f} to {interval[1]:z.{digits}f})" if interval else "")


def tsv(rows: Sequence[Mapping[str, object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: object) -> object:
        return re.sub(r"^(?=[=+\-@])", "'", " ".join(value.split())) if isinstance(value, str) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()
