"""TSV and CSV files, as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet2_reina.errors import UserError
from espnet2_reina.files import numbered_lines, read_text

ESCAPED = re.compile(r"\\(.)")
QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
# A spreadsheet quotes a cell that holds a line break. One that held a tab too would be two cells with lone quotes.
TSV_CELL = r'(?:"(?:[^"\t]|"")*+"(?=\t|\r*$)|[^\t\n]*)'
TSV_ROW = re.compile(rf"{TSV_CELL}(?:\t{TSV_CELL})*\r*\n?", re.MULTILINE)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells. Lines above the header, blank rows and other columns are skipped."""
    text = read_text(path)
    header_line, delimiter, header = _find_header(path, text, required)
    wanted = (*required, *optional)
    for name in wanted:
        if header.count(name) > 1:
            raise UserError(f"{path}, line {header_line}: the column {name} appears twice")
    body = "\n" * header_line + "".join(text.split("\n", header_line)[header_line:])
    for line, cells in _rows(path, body, delimiter):
        cells = [cell.strip() for cell in cells]
        if not any(cells):
            continue
        if any(cells[len(header) :]):
            mend = "a cell cannot hold a tab" if delimiter == "\t" else f"put quotes around a cell with {delimiter!r}"
            raise UserError(f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; {mend}")
        row = dict(zip(header, cells, strict=False))
        yield line, {name: row.get(name, "") for name in wanted}


def read_columns(path: Path, required: Sequence[str]) -> list[str]:
    """The names in the header, as `read_table` knows them."""
    return [name for name in _find_header(path, read_text(path), required)[2] if name]


def parse_number(text: str) -> float:
    """A finite number, with a decimal point or a decimal comma."""
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise UserError(f"{text!r} is not a number")


def parse_index(text: str, what: str) -> int | None:
    if not re.fullmatch(r"([0-9]+([.,]0*)?)?", text):  # a column with gaps is often saved as floats
        raise UserError(f"{what} {text!r} is not a whole number, counted from 0")
    return int(parse_number(text)) if text else None


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in numbered_lines(text):
        for delimiter in "\t,;":
            cells = unicodedata.normalize("NFKC", line).lower().split(delimiter)
            names = [re.sub(r"[\s-]+", "_", cell.strip(' "')) for cell in cells]
            if set(required) <= set(names):
                return number, delimiter, names
    raise UserError(
        f"{path} has no header with the columns {' and '.join(required)}; "
        "save it as UTF-8 with tabs, commas or semicolons between the columns"
    )


def _rows(path: Path, body: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == "\t":
        # TSV is written both with and without quoting, and a lone quote must not swallow the rows after it.
        number = 1
        for row in TSV_ROW.finditer(body):
            yield number, [unquote(cell) for cell in row[0].rstrip("\r\n").split("\t")]
            number += row[0].count("\n")
        return
    reader = csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: {error}; check the quotes") from None


def unquote(cell: str) -> str:
    quoted = QUOTED_CELL.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def unescaped(cell: str) -> str:
    """A cell of CoVoST's or fairseq's tables, which put a backslash before a quote."""
    return ESCAPED.sub(r"\1", cell)
