"""Delimited text, as people really save it: its first lines settle how the rest is read."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from pcaserve.formats.body import Limits
from pcaserve.formats.cells import PADDING
from pcaserve.formats.readers.csv import dialect
from pcaserve.formats.readers.csv.blocks import BlockParser
from pcaserve.formats.readers.csv.plain import parse_plain
from pcaserve.formats.readers.footer import without_footer
from pcaserve.formats.readers.header import NOTE_CELLS, SAMPLE_ROWS, Header, find_header, is_name
from pcaserve.formats.readers.lines import Blocks, decode, line_blocks
from pcaserve.formats.source import Chunk, Source, Upload, no_rows

_SAMPLE_BYTES = 1 << 16
_MIN_SAMPLE_LINES = 8
_ENOUGH_FULL_ROWS = 12  # no more of the sample is needed: notes do not fill the table's width
_LONGEST_REMEMBERED_HEADER = 1 << 17
_UNCLEAN = re.compile(rb'^[ "]*#|[;|\t]')  # a comment sign, or another separator

_Table = tuple[Header, Iterator[Chunk]]


def read(upload: Upload) -> Source:
    blocks = line_blocks(upload, quoted=True)
    head, progress = next(blocks, (b"", 1.0))
    clean = _read_clean(head, progress, blocks, upload)
    header, chunks = clean or _read_any(head, progress, blocks, upload)
    chunks = without_footer(chunks)
    return Source("csv", header.names, header.width, chunks, all_text=True, dialect=header.dialect)


def _read_clean(head: bytes, progress: float, rest: Blocks, upload: Upload) -> _Table | None:
    """One line of names above a block of plain numbers, with commas, leaves nothing to guess."""
    line = head[: head.find(b"\n", 0, _LONGEST_REMEMBERED_HEADER) + 1]
    if upload.parameters.keys() - {"charset"} or not (names := _names(line)):
        return None
    if not (first := parse_plain(head[len(line) :], len(names), ",", ".")):
        return None
    first.progress = progress
    header = Header(names, len(names), 1, {"header": True, "skipped_rows": 0})
    parser = BlockParser(header, line, ",", ".")
    return header, chain([first], parser.chunks(rest, len(first.values)))


def _read_any(head: bytes, progress: float, rest: Blocks, upload: Upload) -> _Table:
    lines = _first_lines(head)
    while len(lines) < _MIN_SAMPLE_LINES and progress < 1:
        more, progress = next(rest)
        head += more
        lines = _first_lines(head)
    if not lines:
        raise no_rows()
    texts = list(map(decode, lines))
    separator = dialect.find_separator(texts)
    rows, line_counts = _sample_rows(texts, separator, upload.limits)
    header = find_header(rows, upload)
    line = lines[line_counts[int(header.dialect["skipped_rows"])]] if header.names else b""
    parser = BlockParser(header, line, separator, dialect.stated_decimal(upload))
    data = head[sum(map(len, lines[: line_counts[header.first_row]])) :]
    return header, parser.chunks(chain([(data, progress)], rest))


@lru_cache(maxsize=8)  # a client sends the same header with every row
def _names(line: bytes) -> tuple[str, ...] | None:
    if _UNCLEAN.search(line):
        return None
    try:
        (row,) = dialect.split_rows(decode(line), ",")
    except (csv.Error, ValueError):
        return None
    names = tuple(cell.strip(PADDING) for cell in row)
    return names if len(names) > 1 and all(map(is_name, names)) else None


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
