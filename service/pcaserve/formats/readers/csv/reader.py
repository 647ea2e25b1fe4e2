"""Delimited text, as people really save it.

Each block goes to the fastest parser that takes it: simdjson for plain numbers, Arrow for other
tall blocks, and Python's for the rest, which copes with uneven rows or names the one at fault.
"""

import csv
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING

from pcaserve.formats.body import Limits
from pcaserve.formats.cells import PADDING, chunk_from_cells, parse_cells
from pcaserve.formats.readers.csv import dialect
from pcaserve.formats.readers.csv.plain import parse_plain
from pcaserve.formats.readers.footer import without_footer
from pcaserve.formats.readers.header import NOTE_CELLS, SAMPLE_ROWS, Header, find_header, is_name
from pcaserve.formats.readers.lines import decode, line_blocks, not_utf8
from pcaserve.formats.source import Chunk, Label, Source, Upload, no_rows, ragged

if TYPE_CHECKING:
    from pcaserve.formats.readers.csv.tall import TallParser

_SAMPLE_BYTES = 1 << 16
_MIN_SAMPLE_LINES = 8
_ENOUGH_FULL_ROWS = 12  # no more of the sample is needed: notes do not fill the table's width
_IN_NUMBERS_AND_TIMES = b'0123456789+-.,;:/|eETZ" \t'
_PYTHON_CELLS = 1 << 18  # at about 100 bytes each
_TALL_BYTES_A_COLUMN = 600  # below this, Arrow's cost for each column outweighs its speed


def read(upload: Upload) -> Source:
    blocks = line_blocks(upload, quoted=True)
    head, progress = next(blocks, (b"", 1.0))
    lines = _first_lines(head)
    while len(lines) < _MIN_SAMPLE_LINES and progress < 1:
        more, progress = next(blocks)
        head += more
        lines = _first_lines(head)
    if not lines:
        raise no_rows()
    if b"\0" in lines[0]:
        raise not_utf8("it has zero bytes, as UTF-16 does")
    texts = list(map(decode, lines))
    separator = dialect.find_separator(texts)
    rows, line_counts = _sample_rows(texts, separator, upload.limits)
    header = find_header(rows, upload)
    header_rows = header.dialect["skipped_rows"] if header.names else None
    header_line = lines[line_counts[header_rows]] if isinstance(header_rows, int) else b""
    parser = _Parser(header, header_line, separator, dialect.stated_decimal(upload))
    data = head[sum(map(len, lines[: line_counts[header.first_row]])) :]
    chunks = without_footer(parser.chunks(chain([(data, progress)], blocks)))
    return Source("csv", header.names, header.width, chunks, all_text=True, dialect=header.dialect)


class _Parser:
    def __init__(self, header: Header, line: bytes, separator: str, decimal: str | None) -> None:
        # Only a line of words is surely the header again; one of numbers could be a row.
        self._header_line = (
            line.rstrip(b"\r\n") if all(map(is_name, filter(None, header.names or ()))) else b""
        )
        self._header, self._separator, self._decimal = header, separator, decimal
        self._plain = True  # until a block is not
        self._tall: TallParser | None = None
        self._n_rows = 0
        self._blank_lines = 0
        header.dialect.update(separator=separator, decimal=decimal or ".")

    def chunks(self, blocks: Iterable[tuple[bytes, float]]) -> Iterator[Chunk]:
        for block, progress in blocks:
            if not block.isascii():
                decode(block)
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
            for row in dialect.split_rows(block.decode(), self._separator):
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


def _first_lines(block: bytes) -> list[bytes]:
    """Whole lines, with their line ends."""
    size = _SAMPLE_BYTES
    while size < len(block):
        lines = block[:size].splitlines(keepends=True)[:-1]
        if len(lines) >= _MIN_SAMPLE_LINES:
            return lines[:SAMPLE_ROWS]
        size *= 4
    return block.splitlines(keepends=True)[:SAMPLE_ROWS]


def _sample_rows(
    lines: Sequence[str], separator: str, limits: Limits
) -> tuple[list[list[str]], list[int]]:
    """Rows without padding, and the number of lines before each row and after the last."""
    if separator != dialect.SPACES and max(map(len, lines)) > limits.max_columns:
        limits.check_columns(max(line.count(separator) for line in lines))  # before cells are made
    reader = dialect.split_rows("".join(lines), separator)
    last_width = lines[-1].count(separator) + 1
    rows, line_counts, full_rows = [], [0], 0
    try:
        for row in reader:
            limits.check_columns(len(row) - 1)  # a line may end in a separator
            rows.append([cell.strip(PADDING) for cell in row])
            line_counts.append(reader.line_num)
            is_full = len(row) == last_width > NOTE_CELLS + 1 and row[-1]
            full_rows = full_rows + 1 if is_full else 0
            if full_rows == _ENOUGH_FULL_ROWS:
                break
    except csv.Error as error:
        if not rows:  # otherwise the sample may just end inside a quoted cell
            raise dialect.broken_quotes(error) from error
    return rows, line_counts
