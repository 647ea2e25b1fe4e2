"""Delimited text, as people really save it.

Tall blocks go to Arrow's parser. Python's takes the rest: blocks of few rows, where it is faster,
and blocks that Arrow refuses, where it either copes or can name the row at fault.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from pcaserve.formats.cells import PADDING, chunk_from_cells, parse_cells, restore_numbers
from pcaserve.formats.readers import dialect
from pcaserve.formats.readers.header import SAMPLE_ROWS, Header, find_header
from pcaserve.formats.readers.lines import decode, line_blocks, not_utf8
from pcaserve.formats.readers.totals import without_totals
from pcaserve.formats.source import Chunk, Label, Source, Upload, no_rows, ragged

if TYPE_CHECKING:
    from pcaserve.formats.readers.csv_arrow import TallParser

_SAMPLE_BYTES = 1 << 16
_MIN_SAMPLE_LINES = 8
_TALL_ROWS = 48  # below this, Arrow's cost for each column outweighs its speed


def read(upload: Upload) -> Source:
    blocks = line_blocks(upload, quoted=True)
    head, progress = next(blocks, (b"", 1.0))
    lines = _sample(head)
    while len(lines) < _MIN_SAMPLE_LINES and progress < 1:
        more, progress = next(blocks)
        head += more
        lines = _sample(head)
    if not lines:
        raise no_rows()
    texts = [decode(line) for line in lines]
    if "\0" in texts[0]:
        raise not_utf8("it has zero bytes, as UTF-16 does")
    separator = dialect.find_separator(texts)
    if separator != dialect.SPACES:  # before any cell is made; a line may end in a separator
        upload.limits.check_columns(max(text.count(separator) for text in texts))
    rows, line_counts = _sample_rows(texts, separator, whole=sum(map(len, lines)) == len(head))
    upload.limits.check_columns(max(map(len, rows), default=0) - 1)
    header = find_header(rows, upload)
    parser = _Parser(header, separator, dialect.stated_decimal(upload), len(lines[-1]))
    parser.settle_decimal(rows[header.first_row :])
    data = head[sum(map(len, lines[: line_counts[header.first_row]])) :]
    chunks = without_totals(parser.chunks(chain([(data, progress)], blocks)))
    return Source("csv", header.names, header.width, chunks, dialect=header.dialect)


class _Parser:
    def __init__(
        self, header: Header, separator: str, decimal: str | None, line_bytes: int
    ) -> None:
        self._header, self._separator, self._decimal = header, separator, decimal
        self._tall_bytes = _TALL_ROWS * max(line_bytes, 2 * header.width)
        self._tall: TallParser | None = None
        self._n_rows = 0
        self._blank_lines = 0
        header.dialect.update(separator=separator, decimal=decimal or ".")

    def settle_decimal(self, rows: Sequence[Sequence[str]]) -> None:
        self._decimal = self._decimal or dialect.find_decimal(rows, self._separator)
        self._header.dialect["decimal"] = self._decimal or "."

    def chunks(self, blocks: Iterable[tuple[bytes, float]]) -> Iterator[Chunk]:
        for block, progress in blocks:
            if not block.isascii():
                decode(block)
            if self._decimal is None and self._separator != ",":
                self._look_for_decimal(block)
            chunk = self._parse_tall(block) if len(block) >= self._tall_bytes else None
            chunk = chunk or self._parse(block)
            if len(chunk.values):
                self._n_rows += len(chunk.values)
                chunk.progress = progress
                yield chunk

    def _look_for_decimal(self, block: bytes) -> None:
        """After rows of whole numbers, the first decimal mark can come anywhere."""
        if b"," in block or b"." in block:
            cell = rf'(?m)(?:^|[{self._separator}\r])[ "]*[+-]?[0-9]*[.,][0-9]+(?![0-9.,])'
            if found := re.search(cell.encode(), block):
                start = max(block.rfind(end, 0, found.end()) for end in (b"\n", b"\r")) + 1
                texts = list(map(decode, _sample(block[start:])))
                rows = _sample_rows(texts, self._separator, whole=False)[0]
                self.settle_decimal([*rows, *([["0"] * self._header.width] * bool(self._n_rows))])

    def _parse_tall(self, block: bytes) -> Chunk | None:
        if self._header.width == 1 or (b'"' in block and block.count(b'"') % 2):
            return None
        if self._tall is None:
            from pcaserve.formats.readers.csv_arrow import TallParser

            self._tall = TallParser(self._header.names, self._header.width, self._separator)
        return self._tall.parse(block, self._decimal or ".")

    def _parse(self, block: bytes) -> Chunk:
        width = self._header.width
        cells: list[str] = []
        try:
            for row in dialect.split_rows(block.decode(), self._separator):
                if not (row and row[0].strip(PADDING)) and not "".join(row).strip(PADDING):
                    self._blank_lines += 1
                    continue
                if width == 1 and (cells or self._n_rows):  # here a blank line is an empty cell
                    cells += [""] * self._blank_lines
                self._blank_lines = 0
                cells += row if len(row) == width else self._fitted(row, len(cells) // width)
        except csv.Error as error:
            raise dialect.broken_quotes(error) from error
        chunk = chunk_from_cells(parse_cells(cells, self._decimal or "."), width)

        def written(column: int) -> Sequence[Label]:
            return restore_numbers([cell.strip(PADDING) or None for cell in cells[column::width]])

        chunk.written = written
        return chunk

    def _fitted(self, row: list[str], rows_before: int) -> list[str]:
        """A row that differs from the table's width only by separators at its end."""
        width, names = self._header.width, self._header.names
        if len(row) > width and not "".join(row[width:]).strip(PADDING):
            return row[:width]
        if len(row) < width and names and not any(names[len(row) :]):
            return row + [""] * (width - len(row))
        raise ragged(self._n_rows + rows_before, len(row), width)


def _sample(block: bytes) -> list[bytes]:
    """The first whole lines of a block, with their line ends."""
    size = _SAMPLE_BYTES
    while size < len(block):
        lines = block[:size].splitlines(keepends=True)[:-1]
        if len(lines) >= _MIN_SAMPLE_LINES:
            return lines[:SAMPLE_ROWS]
        size *= 4
    return block.splitlines(keepends=True)[:SAMPLE_ROWS]


def _sample_rows(
    lines: Sequence[str], separator: str, whole: bool
) -> tuple[list[list[str]], list[int]]:
    """Rows without padding, and the number of lines before each row and after the last."""
    reader = dialect.split_rows("".join(lines), separator)
    rows, line_counts = [], [0]
    try:
        for row in reader:
            rows.append([cell.strip(PADDING) for cell in row])
            line_counts.append(reader.line_num)
    except csv.Error as error:
        if whole or not rows:  # otherwise the sample may just end inside a quoted cell
            raise dialect.broken_quotes(error) from error
    return rows, line_counts
