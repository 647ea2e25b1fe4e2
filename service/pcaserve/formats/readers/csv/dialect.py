"""Work out a CSV file's separator and decimal mark from its first rows."""

import _csv
import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO, StringIO, TextIOWrapper

from pcaserve.errors import Invalid, Malformed, quote
from pcaserve.formats.cells import PADDING, is_number
from pcaserve.formats.source import Upload

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # those that are rarer inside a cell come first
_TRIAL_LINES = 5
_TRIAL_CHARACTERS = 2000  # of each line
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_MARKED = re.compile(r"[+-]?[0-9]*([.,])[0-9]+([eE][+-]?[0-9]+)?")
_MARKED_CELL = re.compile(rb"(?<![0-9.:])[0-9]*[.,][0-9]+(?![0-9.])")  # not a date or a time
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_BELOW_THOUSAND = re.compile(r"[+-]?[0-9]{1,3}")
_DIGITS_AND_COMMA = re.compile(r"[+-]?[0-9]+(,[0-9]+)?")
_MARKS = {"point": ".", "comma": ","}


def find_separator(lines: Sequence[str]) -> str:
    if (hint := _EXCEL_HINT.match(lines[0])) and hint[1] in _SEPARATORS:
        return hint[1]
    filled = [line.strip(" \r\n") for line in lines if line.strip(PADDING + ",;|")]
    trial = [line[:_TRIAL_CHARACTERS] for line in filled[len(filled) // 2 :][-_TRIAL_LINES:]]
    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in trial) > len(trial)]
    if len(filled) > 1 and _is_one_column(filled):
        return ";"
    if len(present) == 1 and present != [SPACES]:
        return present[0]
    for separator in present:
        rows = [next(csv.reader([line], delimiter=separator)) for line in trial]
        if any(len(row) > 1 and any(map(is_number, row)) for row in rows):
            return separator
    # Cells with line ends in them can hide the separator from the last lines, but not the first.
    return next(
        (mark for mark in _SEPARATORS[:-1] if mark in (present or "".join(filled[:1]))), ","
    )


def split_rows(text: str, separator: str) -> "_csv.Reader":
    lines = StringIO(text, newline="")
    if separator == SPACES:
        trimmed = (line.replace("\t", " ").strip() for line in lines)
        return csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    # Unless it is strict, the reader lets a quote that is never closed swallow the rows after it.
    strict = text.count('"') % 2 == 1
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def has_open_quote(block: bytes) -> bool:
    return b'"' in block and block.count(b'"') % 2 == 1


def broken_quotes(error: csv.Error) -> Malformed:
    return Malformed(
        "malformed_body",
        f"The CSV has a quote that is not closed, or a cell far too long ({error}). "
        "Close each quote, and double any quote inside a cell.",
    )


def stated_decimal(upload: Upload) -> str | None:
    stated = upload.parameters.get("decimal")
    if stated is not None and stated not in _MARKS:
        raise Invalid("invalid_header", "In the Content-Type, decimal is 'point' or 'comma'.")
    return stated and _MARKS[stated]


def find_decimal(block: bytes, separator: str, after_whole_numbers: bool) -> str | None:
    """The decimal mark of a block of data, or None if no cell has one.

    A cell with the other mark is refused later, so only 1,234 and 1.234 could be misread.
    """
    if separator == "," and b'"' not in block:
        return "."
    if not (b"." in block or b"," in block) or not _MARKED_CELL.search(block):
        return None
    doubtful: dict[int, str] = {}
    small: set[int] = set()
    lines = TextIOWrapper(BytesIO(block), "utf-8", errors="replace", newline="")
    with suppress(csv.Error):  # the parser proper reports it
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            for column, cell in enumerate(map(str.strip, row)):
                if marked := _MARKED.fullmatch(cell):
                    if not _MAYBE_THOUSANDS.fullmatch(cell) or (marked[1], separator) == (".", ","):
                        return marked[1]
                    doubtful.setdefault(column, cell)
                elif _BELOW_THOUSAND.fullmatch(cell):
                    small.add(column)
    for column, cell in doubtful.items():
        # 987 beside 1,234 suggests thousands. Semicolons are what goes with decimal commas.
        if column in small or after_whole_numbers or ("," in cell and separator != ";"):
            raise Invalid(
                "ambiguous_table",
                f"{quote(cell)} in column {column + 1} may have a decimal mark or a thousands "
                "separator. Remove thousands separators, or state the mark: Content-Type: "
                f"text/csv; decimal={'comma' if ',' in cell else 'point'}.",
            )
    marks = ["," if "," in cell else "." for cell in doubtful.values()]
    return marks[0] if marks else "." if separator == "," else None


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether one name stands above numbers such as 1,5, whose comma is then a decimal mark."""
    name, *cells = lines
    if not all(map(_DIGITS_AND_COMMA.fullmatch, cells)):
        return False
    return "," not in name and not is_number(name) and any("," in cell for cell in cells)
