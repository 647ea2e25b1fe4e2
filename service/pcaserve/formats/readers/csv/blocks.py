"""From the blocks of lines below the header to chunks.

Each block goes to the fastest parser that takes it: simdjson for plain numbers, Arrow for other
tall blocks, and Python's for the rest, which copes with uneven rows or names the one at fault.
"""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING

from pcaserve.formats.cells import PADDING, chunk_from_cells, parse_cells
from pcaserve.formats.readers.csv import dialect
from pcaserve.formats.readers.csv.plain import parse_plain
from pcaserve.formats.readers.header import Header, is_name
from pcaserve.formats.readers.lines import Blocks, decode
from pcaserve.formats.source import Chunk, Label, ragged

if TYPE_CHECKING:
    from pcaserve.formats.readers.csv.tall import TallParser

_IN_NUMBERS_AND_TIMES = b'0123456789+-.,;:/|eETZ" \t'
_PYTHON_CELLS = 1 << 18  # at about 100 bytes each
_TALL_BYTES_A_COLUMN = 600  # below this, Arrow's cost for each column outweighs its speed


class BlockParser:
    def __init__(self, header: Header, line: bytes, separator: str, decimal: str | None) -> None:
        self._header_line = line.rstrip(b"\r\n")
        self._header, self._separator, self._decimal = header, separator, decimal
        self._plain = True  # until a block is not
        self._tall: TallParser | None = None
        self._n_rows = 0
        self._blank_lines = 0
        header.dialect.update(separator=separator, decimal=decimal or ".")

    def chunks(self, blocks: Blocks, rows_before: int = 0) -> Iterator[Chunk]:
        self._n_rows = rows_before
        for block, progress in blocks:
            block = self._without_headers(block)
            if self._separator == dialect.SPACES:
                block = b"\n".join([b" ".join(line.split()) for line in block.splitlines()])
            if self._decimal is None:  # after rows of whole numbers, it can show anywhere
                self._decimal = dialect.find_decimal(block, self._separator, self._n_rows > 0)
                self._header.dialect["decimal"] = self._decimal or "."
            if quick := self._parse_quickly(block):
                self._n_rows += len(quick.values)
            for chunk in [quick] if quick else self._parse(block):
                chunk.progress = progress
                yield chunk

    def _without_headers(self, block: bytes) -> bytes:
        """Files that were joined end to end bring their headers along."""
        line = self._header_line
        # One letter is found many times faster than a line is, and is absent among numbers.
        letter = line.translate(None, _IN_NUMBERS_AND_TIMES)[:1]
        if not letter or letter not in block or line not in block:
            return block
        # Only a line of words is surely the header again; one of numbers could be a row.
        if not all(map(is_name, filter(None, self._header.names or ()))):
            return block
        rows = block.splitlines(keepends=True)
        return b"".join(r for r in rows if r.removeprefix(BOM_UTF8).rstrip(b"\r\n") != line)

    def _parse_quickly(self, block: bytes) -> Chunk | None:
        names, width, decimal = self._header.names, self._header.width, self._decimal or "."
        if width == 1:  # where blank lines count
            return None
        if self._plain and (chunk := parse_plain(block, width, self._separator, decimal)):
            return chunk
        self._plain = False
        if len(block) < _TALL_BYTES_A_COLUMN * width or dialect.has_open_quote(block):
            return None
        if self._tall is None:
            from pcaserve.formats.readers.csv.tall import TallParser

            self._tall = TallParser(names, width, self._separator)
        return self._tall.parse(block, decimal)

    def _parse(self, block: bytes) -> Iterator[Chunk]:
        rows, width = self._rows(block), self._header.width
        while cells := list(chain.from_iterable(islice(rows, _PYTHON_CELLS // width + 1))):
            chunk = chunk_from_cells(parse_cells(cells, self._decimal or "."), width)
            chunk.written = partial(_column, cells, width)
            yield chunk

    def _rows(self, block: bytes) -> Iterator[list[str]]:
        width = self._header.width
        try:
            for row in dialect.split_rows(decode(block), self._separator):
                if not (row and row[0].strip(PADDING)) and not "".join(row).strip(PADDING):
                    self._blank_lines += 1
                    continue
                if width == 1 and self._n_rows:  # a blank line between two cells is an empty cell
                    yield from repeat([""], self._blank_lines)
                    self._n_rows += self._blank_lines
                self._blank_lines = 0
                yield row if len(row) == width else self._fitted(row)
                self._n_rows += 1
        except csv.Error as error:
            raise dialect.broken_quotes(error) from error

    def _fitted(self, row: list[str]) -> list[str]:
        """A row that differs from the table's width only by separators at its end."""
        width, names = self._header.width, self._header.names
        if len(row) > width and not "".join(row[width:]).strip(PADDING):
            return row[:width]
        if len(row) == width - 1 and names and not names[-1]:
            return [*row, ""]
        raise ragged(self._n_rows, len(row), width)


def _column(cells: list[str], width: int, column: int) -> Sequence[Label]:
    return [cell.strip(PADDING) or None for cell in cells[column::width]]
