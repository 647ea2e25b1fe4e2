"""Learn what a workbook unpacks to before it is read, as the reader trusts what it declares."""

import re
from collections.abc import Iterator
from functools import partial
from zipfile import ZipFile, ZipInfo

from pcaserve.formats.body import Limits

_PIECE_BYTES = 1 << 20
_OVERLAP_BYTES = 128
_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{0,7})([0-9]{1,10})["']""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<]{1,80}<[\w:]*v>([0-9]{1,10})""")
SHEET_CELL_BYTES = 32  # the reader holds a sheet as one rectangle, with this much for each cell


def check_sizes(archive: ZipFile, limits: Limits) -> None:
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    limits.check_unpacked(unpacked)
    limits.check_document(unpacked, "An unpacked workbook")
    # A text is stored once, and the reader copies it for each cell that refers to it.
    tables = (archive.read(m) for m in members if m.filename.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, next(tables, b"").split(b"si>")[1::2])))
    for member in members:
        last_row = last_column = text_bytes = 0
        for piece in _pieces(archive, member):
            text_bytes += sum(lengths.get(int(at), 0) for at in _SHARED_TEXT.findall(piece))
            if references := _REFERENCE.findall(piece):
                columns, rows = map(set, zip(*references, strict=True))
                last_row = max(last_row, *map(int, rows))
                last_column = max(last_column, *map(_column_number, columns))
        limits.check_document(
            last_row * last_column * SHEET_CELL_BYTES,
            f"A sheet, with every cell up to row {last_row:,} and column {last_column:,},",
        )
        limits.check_unpacked(text_bytes)
        limits.check_document(text_bytes, "The text of a sheet")


def _pieces(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    """Pieces that overlap by more than a cell's tag."""
    tail = b""
    with archive.open(member) as file:
        for piece in iter(partial(file.read, _PIECE_BYTES), b""):
            yield tail + piece
            tail = piece[-_OVERLAP_BYTES:]


def _column_number(letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1])
    )
