"""What a cell is: a number, a time, a word, or a number written in a way that is not read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import nan
from typing import Any

import numpy as np

from pcaserve.formats.source import Chunk, Label, Text

PADDING = ' \t\r\n\u00a0"'

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = re.compile(
    r"""(?: \d{4}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)  # 2024-01-31, 1/31/24
          | \d{4}-W?\d\d | \d{8}(?=T\d)                                     # 2024-01, 20240131T
          | (?:[a-z]{3,9},?\ )? \d\d?[-\ ]?MONTH[-\ ]?\d{2,4}               # Wed, 31 Jan 2024
          | (?:[a-z]{3}\ )? MONTH\ \d\d?,?\ \d{4}                           # Jan 31, 2024
          | \d+\ days?
        ) (?:[T\ ,_:].*)?
        | \d+:\d\d.*""".replace("MONTH", _MONTH),
    re.VERBOSE | re.IGNORECASE,
)
_DRESSED_NUMBER = re.compile(
    r"""[-+−–(<>≤≥~=$€£'\s]* [.,]?\d[\d.,'\u2019_\s]* (?:[eEdD][-+−]?\d+)?  # (1,234.5  <0.1  $12
        (?: \s*[-%)$€£] | \s*°\w? | \s[^\d\s]\S{0,5} | (?<=[.,]\d)\d*[^\d\s]{1,4} )?  # 5%  3 bar
    """,
    re.VERBOSE,
)
_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_LONGEST_PLAIN = 15  # this many digits survive float64, and so any JSON reader
_NUMBER_TYPES = frozenset({float, int})
_LONGEST_VALUE = 80  # the patterns above would be slow on a long text
_DIGIT = re.compile(r"\d")
_TRUTH_VALUES = frozenset({"true", "false"})
_INFINITIES = frozenset({"∞", "-∞", "+∞"})


class Kind(Enum):
    WORD = auto()  # among numbers it is a status, such as Bad, and so a gap
    TIME = auto()
    DRESSED = auto()  # a number with a unit, thousands separators or the other decimal mark
    OTHER = auto()  # any other text: never a gap


def kind_of(text: str) -> Kind:
    """The kind of a cell that is not a number."""
    if not _DIGIT.search(text) or text == "#DIV/0!":
        return Kind.OTHER if text.lower() in _TRUTH_VALUES or text in _INFINITIES else Kind.WORD
    if len(text) > _LONGEST_VALUE:
        return Kind.OTHER
    if _TIME.fullmatch(text):
        return Kind.TIME
    return Kind.DRESSED if _DRESSED_NUMBER.fullmatch(text) else Kind.OTHER


def number_pattern(decimal: str) -> str:
    """What `parse_cell` reads as a number, for matching many cells at once."""
    digits = f"[0-9]+([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"(?i)^[+-]?(({digits})(e[+-]?[0-9]+)?|inf(inity)?|nan)$"


def parse_cell(cell: str, decimal: str = ".") -> float | str | None:
    """A written cell as a number, as text without its padding, or as None if it is empty."""
    cell = cell.strip(PADDING)
    # float() alone would also take 1_000 and the digits of other scripts.
    if cell.isascii() and "_" not in cell and (decimal == "." or "." not in cell):
        try:
            return float(cell if decimal == "." else cell.replace(",", "."))
        except ValueError:
            pass
    return cell or None


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return isinstance(parse_cell(cell.replace(",", ".")), float)


def parse_cells(cells: list[str], decimal: str) -> list[Any]:
    """`parse_cell` for each cell, at a fraction of the cost where all are plain numbers."""
    joined = "".join(cells)
    if decimal == "." and joined.isascii() and "_" not in joined:
        try:
            return list(map(float, cells))
        except ValueError:
            pass
    return [parse_cell(cell, decimal) for cell in cells]


def chunk_from_cells(
    cells: list[Any], width: int, as_text: Callable[[Any], str] = str, progress: float = 1.0
) -> Chunk:
    """A chunk from Python values, row after row. Only int and float are numbers, not bool."""
    numbers = cells
    found: dict[int, list[str]] = defaultdict(list)
    if not _NUMBER_TYPES.issuperset(map(type, cells)):
        others = [at for at, cell in enumerate(cells) if type(cell) not in _NUMBER_TYPES]
        numbers = cells.copy()
        for at in others:
            numbers[at] = nan
            if cells[at] is not None:
                cells[at] = as_text(cells[at])
                found[at % width].append(cells[at])
    values = np.fromiter(numbers, np.float64, len(numbers)).reshape(-1, width)
    text = {column: Text(len(texts), Counter(texts).items()) for column, texts in found.items()}
    return Chunk(values, text, lambda column: cells[column::width], progress)


def restore_numbers(cells: Sequence[Label]) -> Sequence[Label]:
    """Written labels as numbers, if none is the worse for it: an id such as 007 stays text."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not all(_PLAIN.fullmatch(text) and len(text) <= _LONGEST_PLAIN for text in texts):
        return cells
    number = float if any("." in text for text in texts) else int
    return [number(cell) if isinstance(cell, str) else cell for cell in cells]
