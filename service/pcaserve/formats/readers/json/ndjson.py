"""One JSON array or object a line."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pcaserve.formats.readers.json.rows import Table
from pcaserve.formats.readers.json.syntax import load
from pcaserve.formats.readers.lines import line_blocks
from pcaserve.formats.source import Chunk, Source, Upload, chunk_height, no_rows


def read(upload: Upload) -> Source:
    blocks = _parsed_blocks(upload)
    first = next(blocks, None)
    if first is None:
        raise no_rows()
    table = Table(first[0], None, upload)
    height = chunk_height(table.width)

    def chunks() -> Iterator[Chunk]:
        rows_before = 0
        for rows, progress in chain([first], blocks):
            for start in range(0, len(rows), height):
                yield table.chunk(rows[start : start + height], rows_before + start, progress)
            rows_before += len(rows)

    return table.source("ndjson", chunks())


def _parsed_blocks(upload: Upload) -> Iterator[tuple[list[Any], float]]:
    lines_before = 0
    for block, progress in line_blocks(upload):
        lines = block.splitlines()
        if rows := [load(line, at) for at, line in enumerate(lines, lines_before) if line.strip()]:
            yield rows, progress
        lines_before += len(lines)
