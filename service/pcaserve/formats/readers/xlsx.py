"""An Excel workbook: the first visible sheet that holds numbers, by the same rules as CSV."""

import re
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
from pcaserve.formats.body import open_content
from pcaserve.formats.cells import PADDING, chunk_from_cells, parse_cell
from pcaserve.formats.readers.footer import without_footer
from pcaserve.formats.readers.header import SAMPLE_ROWS, find_header
from pcaserve.formats.source import Chunk, Source, Upload, chunk_height, no_rows

_PIECE_BYTES = 1 << 20
_OVERLAP_BYTES = 32  # longer than a cell's reference
_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{0,7})([0-9]{1,10})["']""")
_CELL_BYTES = 32  # the reader holds a sheet as one rectangle, with this much for each cell
_LARGEST_EXACT_INTEGER = 2**53
_DAMAGE = BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, CalamineError


def read(upload: Upload) -> Source:
    with _workbook_errors(), open_content(upload.content) as file:
        _check_size(ZipFile(file), upload)
        file.seek(0)
        sheet = _first_table(CalamineWorkbook.from_filelike(file))
    upload.limits.check_columns(sheet.width)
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


def _check_size(archive: ZipFile, upload: Upload) -> None:
    """Unpack it once without keeping it, as the reader trusts its sizes and cell references."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    upload.limits.check_unpacked(unpacked)
    upload.limits.check_document(unpacked, "An unpacked workbook")
    for member in members:
        last_row, last_column, tail = 0, 0, b""
        with archive.open(member) as file:
            while piece := file.read(_PIECE_BYTES):
                if references := _REFERENCE.findall(tail + piece):
                    columns, rows = map(set, zip(*references, strict=True))
                    last_row = max(last_row, *map(int, rows))
                    last_column = max(last_column, *map(_column_number, columns))
                tail = piece[-_OVERLAP_BYTES:]
        upload.limits.check_document(
            last_row * last_column * _CELL_BYTES,
            f"A sheet, with every cell up to row {last_row:,} and column {last_column:,},",
        )


def _column_number(letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1])
    )


def _first_table(workbook: CalamineWorkbook) -> CalamineSheet:
    names = [
        entry.name
        for entry in workbook.sheets_metadata
        if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
    ]
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = islice(sheet.iter_rows(), SAMPLE_ROWS) if sheet.height else ()
        if any(isinstance(parse_cell(str(cell)), float) for row in rows for cell in row):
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
