"""A CSV reply, in which no text can run as a formula."""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcaserve.formats.cells import parse_cell
from pcaserve.formats.replies.flat import flatten
from pcaserve.formats.replies.json import dumps
from pcaserve.formats.replies.results import Results
from pcaserve.formats.source import Label

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_csv(results: Results, out: BinaryIO) -> None:
    for at, part in enumerate(results.parts()):
        runs = flatten(part, results.columns)
        if at == 0:
            out.write(b",".join(_csv_cell(name) for names, _ in runs for name in names) + b"\n")
        pieces = [_csv_rows(cells) for _, cells in runs]
        out.write(b"\n".join(map(b",".join, zip(*pieces, strict=True))) + b"\n")


def _csv_rows(cells: NDArray[Any] | Sequence[Label]) -> list[bytes]:
    if not isinstance(cells, np.ndarray):
        return list(map(_csv_cell, cells))
    text = dumps(cells)  # the fastest exact printer of floats at hand
    if cells.ndim == 2:
        return text[2:-2].split(b"],[")
    return text[1:-1].replace(b"null", b"").split(b",")


def _csv_cell(cell: Label) -> bytes:
    if not isinstance(cell, str):
        return b"" if cell is None else str(cell).encode()
    if _FORMULA.match(cell) and not (cell[1:2].isdigit() and isinstance(parse_cell(cell), float)):
        cell = "'" + cell
    if _NEEDS_QUOTES.search(cell):
        cell = '"' + cell.replace('"', '""') + '"'
    return cell.encode()
