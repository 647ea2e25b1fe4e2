"""An Excel workbook: the first visible sheet that holds numbers, by the same rules as CSV."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pcaserve.errors import Malformed
from pcaserve.formats.body import ROWS, open_content
from pcaserve.formats.cells import PADDING, chunk_from_cells, is_number, parse_cell
from pcaserve.formats.readers.footer import without_footer
from pcaserve.formats.readers.header import SAMPLE_ROWS, find_header
from pcaserve.formats.readers.xlsx.sizes import SHEET_CELL_BYTES, check_sizes
from pcaserve.formats.source import Chunk, Source, Upload, chunk_height, no_rows

_LARGEST_EXACT_INTEGER = 2**53
_DAMAGE = BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, CalamineError


def read(upload: Upload) -> Source:
    with _workbook_errors(), open_content(upload.content) as file:
        check_sizes(ZipFile(file), upload.limits)
        file.seek(0)
        sheet = _first_table(CalamineWorkbook.from_filelike(file))
    upload.limits.check_columns(sheet.width)
    upload.limits.check_allowance(sheet.height, ROWS)
    upload.limits.check_unpacked(sheet.height * sheet.width * SHEET_CELL_BYTES)
    rows = _rows(sheet)
    sample = list(islice(rows, SAMPLE_ROWS))
    header = find_header([list(map(str, row)) for row in sample], upload)
    width, height = header.width, chunk_height(header.width)

    def chunks() -> Iterator[Chunk]:
        data = chain(sample[header.first_row :], rows)
        filled = (row for row in data if width == 1 or any(cell != "" for cell in row))
        done = 0
        while block := list(islice(filled, height)):
            done += len(block)
            yield _chunk(block, done / (sheet.total_height + 1))

    dialect = {"sheet": sheet.name, **header.dialect}
    return Source("xlsx", header.names, width, without_footer(chunks()), dialect=dialect)


@contextmanager
def _workbook_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic of the reader's Rust code is no Exception, and its class cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise Malformed(
            "malformed_body",
            "The body is not an xlsx workbook, or it is damaged, has a password or holds an "
            "impossible date. Save it as .xlsx or CSV, and send it with --data-binary.",
        ) from error


def _rows(sheet: CalamineSheet) -> Iterator[list[int | float | str]]:
    with _workbook_errors():
        for row in sheet.iter_rows(preserve_errors=True):
            yield list(map(_plain, row))


def _chunk(rows: list[list[int | float | str]], progress: float) -> Chunk:
    cells = [parse_cell(cell) if isinstance(cell, str) else cell for row in rows for cell in row]
    chunk = chunk_from_cells(cells, len(rows[0]), progress=progress)
    chunk.written = lambda at: [None if row[at] == "" else row[at] for row in rows]
    return chunk


def _first_table(workbook: CalamineWorkbook) -> CalamineSheet:
    names = [
        entry.name
        for entry in workbook.sheets_metadata
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
    ]
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = islice(sheet.iter_rows(), SAMPLE_ROWS) if sheet.height else ()
        if any(is_number(str(cell)) for row in rows for cell in row):
            return sheet
    raise no_rows()


def _plain(cell: Any) -> int | float | str:
    """A cell as a number or as text, with "" for an empty one."""
    if type(cell) is float:  # Excel has no other type of number, so a name or an id is one too
        return int(cell) if cell.is_integer() and abs(cell) < _LARGEST_EXACT_INTEGER else cell
    if type(cell) is int:
        return cell
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).strip(PADDING)
