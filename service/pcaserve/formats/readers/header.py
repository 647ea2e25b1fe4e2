"""Find the header of a sheet (CSV or xlsx) among titles, export notes and units."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from pcaserve.errors import Invalid, listing, quote
from pcaserve.formats.cells import Kind, kind_of, number_pattern
from pcaserve.formats.names import fold, is_label_name
from pcaserve.formats.readers.axis import is_axis
from pcaserve.formats.source import Dialect, Upload, no_rows

Row = Sequence[str]  # cells without their padding

SAMPLE_ROWS = 200  # export notes are shorter than this
_TYPICAL_ROWS = 8  # the last rows of the sample stand for the data
NOTE_CELLS = 2  # a key and its value
_NUMBER = re.compile(number_pattern(".,"))

# Only here does it matter whether a word is a name or a status. Below the header, any word is one.
_STATUS = re.compile(
    r"n/?a|nat|null|none|missing|err(or)?|bad( \w+)?|no data|i/o timeout|#\S+[!?]|#n/a|[-?.*]+",
    re.I,
)
_UNIT = re.compile(
    r"""[(\[].*[)\]] | .*[°%/²³µμΩ^].* | units?:? | -+ | deg.* | [yhdms:.\-\ ]+
      | [kmcnhdMG]?(m[23]?|g|s|l|a|v|w|wh|va|j|n|nm|pa|hz|bar[ag]?|ohms?|mol|b)
      | [cfkth] | psi[ag]? | rpm | pp[mb] | min | secs? | ph | pct | percent | [gl]pm | mmhg | rh
      | lbs? | ft | in | kscmh | counts? | utc | eur | usd | text""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Header(NamedTuple):
    names: tuple[str, ...] | None
    width: int
    first_row: int  # where the data starts
    dialect: Dialect


class _Cell(Enum):
    EMPTY = auto()
    VALUE = auto()  # a number or a time
    STATUS = auto()
    NAME = auto()


def find_header(rows: Sequence[Row], upload: Upload) -> Header:
    """`rows` are the sheet's first rows, blank ones included."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise no_rows()
    sheet = _Sheet(rows, filled, upload.expected)
    stated = upload.parameters.get("header", "").lower()
    if stated not in ("", "present", "absent"):
        raise Invalid("invalid_header", "In the Content-Type, header is 'present' or 'absent'.")
    start = sheet.data_start(filled)
    lead = [at for at in filled if at < start]
    header = None if stated == "absent" else sheet.heading_among(lead)
    if header is None or sheet.is_title(rows[header]):
        top = next((at for at in lead if not sheet.is_title(rows[at])), start)
        below = [rows[at] for at in filled if at > top]
        if top < len(rows) and stated != "absent":
            header = top if stated or sheet.is_header_with_numbers(rows[top], below) else header
        if header is None:
            return Header(None, sheet.width, top, {"header": False, "skipped_rows": top})

    names, first = _uncommented(rows[header], sheet.width), header + 1
    dialect: Dialect = {"header": True, "skipped_rows": header}
    second, *rest = [at for at in filled if at > header] or [header]
    if rest and sheet.is_units(rows[second], names, [rows[at] for at in rest]):
        dialect["units_row"] = True
        first = second + 1
    width = max(sheet.used_width, _used_width(names))
    if len(names) < sheet.used_width:
        raise Invalid(
            "ragged_rows",
            f"The header has {len(names)} names ({listing(names)}) and the rows have "
            f"{sheet.used_width} values. Name every column, and keep separators out of numbers.",
        )
    width = max(width, sheet.width)
    return Header((*names, *[""] * width)[:width], width, first, dialect)


class _Sheet:
    """Judges rows against what the data below them looks like."""

    def __init__(self, rows: Sequence[Row], filled: list[int], expected: frozenset[str]) -> None:
        self._rows, self._expected = rows, expected
        typical = [rows[at] for at in filled[len(filled) // 2 :][-_TYPICAL_ROWS:]]
        lengths = [len(row) for row in typical]
        everywhere = [len(rows[at]) for at in filled]
        self.width = max(lengths, key=lambda n: (lengths.count(n), everywhere.count(n)))
        typical = [row for row in typical if len(row) == self.width]
        self.used_width = max(map(_used_width, typical))
        self._valued = [
            at for at, cells in enumerate(zip(*typical, strict=True)) if any(map(_is_value, cells))
        ] or list(range(self.used_width))

    def data_start(self, filled: list[int]) -> int:
        """The first row of values. One that opens with a word is a note, if a header follows."""
        start = None
        for at in filled:
            row = self._rows[at]
            cells = [row[column] for column in self._valued if column < len(row)]
            if any(map(_is_value, cells)):
                if self.is_note(row):
                    continue
                start = at if start is None else start
                if _classify(cells[0]) is not _Cell.NAME:
                    break
            elif start is not None:
                names = {cell for cell in cells if _classify(cell) is _Cell.NAME}
                start = None if len(names) == len(self._valued) > 1 else start
        return len(self._rows) if start is None else start

    def is_note(self, row: Row) -> bool:
        """Whether a row starts with words and is too short for the table, as 'Rows,500' is."""
        if row[0].startswith("#") and _classify(row[0]) is _Cell.NAME and len(row) != self.width:
            return True
        cells = [at for at, cell in enumerate(row) if cell]
        if _classify(row[cells[0]]) is not _Cell.NAME:
            return len(cells) == len(row) == 1 < self.used_width and _is_time(row[0])
        misplaced = cells[0] in self._valued and len(cells) <= NOTE_CELLS
        return misplaced or len(row) < self.used_width

    def is_title(self, row: Row) -> bool:
        """Whether a row above the data of a sheet without a header can be passed over."""
        cells = list(filter(None, row))
        if len(cells) == 1 < self.used_width and _classify(cells[0]) is _Cell.NAME:
            return True
        return self.is_note(row) and (len(row) != self.width or _used_width(row) < self.used_width)

    def heading_among(self, lead: list[int]) -> int | None:
        """The row above the data that names the most columns."""

        def merit(at: int) -> tuple[int, bool, int, int]:
            row = self._rows[at]
            known = len(self._expected.intersection(map(fold, row))) if self._expected else 0
            blank_rows_above = at - lead.index(at)
            distinct = len(set(row[1:]) - {""})  # the index column often has no name
            return known, len(row) >= self.used_width, distinct, blank_rows_above

        headings = [at for at in lead if self._is_heading(self._rows[at])]
        if len(headings) > 1:
            return max(headings, key=merit)
        return headings[0] if headings else None

    def is_units(self, row: Row, names: Row, below: list[Row]) -> bool:
        """Whether the row under the header holds units. Otherwise it is data, or is refused."""
        if any(cell != "1" and _is_value(cell) for cell in row):  # 1 is the unit of a ratio
            return False
        cells = [cell for cell in row if cell and cell != "1"]
        if cells and all(_classify(cell) is _Cell.STATUS for cell in cells):
            return _is_rule(cells, below[0])
        seen_below = {cell for other in below for cell in other}
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells if cell not in seen_below)
        ones = row.count("1")
        lone_letters = all(len(cell) == 1 and cell.isalpha() for cell in cells)  # or names: a, b, c
        if 2 * units >= len(cells) and units > ones and not lone_letters:
            return True
        words = [row[at] for at in self._valued if at < len(row) and row[at] not in seen_below]
        unknown = [word for word in words if _classify(word) is _Cell.NAME]
        if ones or len(unknown) < 2:
            return False
        raise Invalid(
            "ambiguous_table",
            f"The table has two header rows, one with {quote(next(filter(None, names)))} and one "
            f"with {quote(unknown[0])}. Keep the column names, and remove units or group names.",
        )

    def is_header_with_numbers(self, row: Row, below: list[Row]) -> bool:
        """Whether a first row that holds numbers is a header all the same."""
        if not below:
            return False
        if self._expected and self._expected <= set(map(fold, row)):
            return True
        kinds = [_classify(row[at]) for at in self._valued if at < len(row)]
        mostly_names = kinds.count(_Cell.NAME) > kinds.count(_Cell.VALUE)
        # 'id' or 'sample' in the corner; 'no' and 'n' are more likely answers.
        corner = row[0].lower() not in ("", "no", "n") and is_label_name(row[0])
        if mostly_names or corner:
            names = {cell for cell in row if _classify(cell) is _Cell.NAME}
            return not any(names.intersection(other) for other in below)
        return is_axis(row, [other for other in below[:_TYPICAL_ROWS] if len(other) == len(row)])

    def _is_heading(self, row: Row) -> bool:
        if sum(map(bool, row)) == 1 < self.used_width and (len(row) == 1 or row[0]):
            return False  # a title
        if row[0].startswith("#") and len(row) < self.used_width:
            return False
        cells = [row[at] for at in self._valued if at < len(row) and row[at]]
        named = any(_classify(cell) is _Cell.NAME for cell in cells) or (
            bool(self._expected) and self._expected <= set(map(fold, row))
        )
        return named and not any(map(_is_value, cells))


def _is_rule(statuses: Row, next_row: Row) -> bool:
    """Whether a first row without values is a line under the header, and not dead sensors."""
    if any(cell.strip("-") for cell in statuses):
        return False
    if any(map(_is_time, next_row)) or min(map(len, statuses)) > 1:
        return True
    raise Invalid(
        "ambiguous_table",
        "The row under the header is all dashes, which could be units or gaps. Remove it, or "
        "write its gaps as NA.",
    )


def _uncommented(names: Row, width: int) -> Row:
    """A header without the comment sign that numpy.savetxt puts before it."""
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def is_name(cell: str) -> bool:
    """Whether a cell is neither a value nor a well-known word for a missing one."""
    return _classify(cell) is _Cell.NAME


def _classify(cell: str) -> _Cell:
    if not cell:
        return _Cell.EMPTY
    if _is_value(cell):
        return _Cell.VALUE
    return _Cell.STATUS if _STATUS.fullmatch(cell) else _Cell.NAME


def _is_value(cell: str) -> bool:
    if _NUMBER.match(cell):
        return True
    return not cell.isidentifier() and (_is_time(cell) or _is_grouped(cell))


def _is_time(cell: str) -> bool:
    return kind_of(cell) is Kind.TIME


def _is_grouped(cell: str) -> bool:
    """A number such as 1,234.5. One with a unit, such as 400 nm, may well be a name."""
    return kind_of(cell) is Kind.DRESSED and not any(map(str.isalpha, cell))


def _used_width(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)
