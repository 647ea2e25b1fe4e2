"""Read a body as rows for a model: in blocks, in the model's column order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from pcaserve.formats.body import Body, Limits
from pcaserve.formats.cells import restore_numbers
from pcaserve.formats.columns import Layout, holds_times, sparse_matrix
from pcaserve.formats.media import JSON, open_source, unpacks_large
from pcaserve.formats.names import is_blank, is_label_name
from pcaserve.formats.readers.json.plain import matrix_source, plain_matrix
from pcaserve.formats.source import Chunk, Label, Source, no_rows
from pcaserve.formats.values import ABSENT, all_finite, not_a_number, not_finite, sift
from pcaserve.pca.arrays import Floats

_MOST_LABELS = 8  # they identify a row; they are not a way to echo a table


@dataclass(slots=True)
class Block:
    values: Floats
    labels: dict[str, Sequence[Label]]  # time and id columns, to go back beside the results
    complete: bool = False  # known to have no gap


@dataclass(slots=True)
class Batch:
    blocks: Iterable[Block]  # at least one; can be read once, and a bad row raises as it is reached
    state: str | None


def read_batch(body: Body, layout: Layout, limits: Limits, scratch: Path | None = None) -> Batch:
    content = body.content
    # Most requests are a plain matrix of the right width, which needs no look at its columns.
    if (
        body.content_type == JSON
        and isinstance(content, bytes)
        and not body.gzipped
        and len(content) <= limits.max_document_bytes
        and (plain := plain_matrix(content))
    ):
        values, names, state = plain
        if values.shape[1] == layout.width and (names is None or names == layout.names):
            values = layout.markers.blank_out(values) if layout.missing_values else values
            return Batch((Block(values, {}),), state)
        limits.check_columns(values.shape[1])
        return Batch(blocks_of(matrix_source(*plain), layout), state)
    source = open_source(body, layout.expected, limits, scratch)
    return Batch(blocks_of(source, layout), source.state)


def read_sparse_batch(body: Body, layout: Layout, limits: Limits, scratch: Path | None) -> Batch:
    """As `read_batch`, but a sparse matrix comes as one block whose values are a CSR array."""
    if not unpacks_large(body.content_type):
        return read_batch(body, layout, limits, scratch)
    source = open_source(body, layout.expected, limits, scratch)
    if source.sparse is None:
        return Batch(blocks_of(source, layout), source.state)
    matrix: Any = sparse_matrix(source, layout)
    return Batch((Block(matrix, {}),), source.state)


def blocks_of(source: Source, layout: Layout) -> Iterator[Block]:
    first = next(source.chunks, None)
    if first is None:
        raise no_rows()
    pick, extra = layout.match(source, first)
    labels = _label_columns(source, first, extra) if extra else {}
    rows_before = 0
    for chunk in chain([first], source.chunks):
        for column in sorted(pick.chosen.intersection(chunk.text)):
            stray = sift(chunk, column, source, layout.markers).stray
            if stray is not None:
                raise not_a_number(stray, chunk, column, source, rows_before)
        values = layout.markers.blank_out(pick(chunk.values))
        complete = all_finite(values)
        if not complete and (infinite := np.isinf(values)).any():
            row, at = divmod(int(infinite.argmax()), values.shape[1])
            raise not_finite(rows_before + row, pick.columns[at], source)
        beside = {name: _labels(source, chunk, at) for name, at in labels.items()}
        yield Block(values, beside, complete)
        rows_before += len(values)


def _label_columns(source: Source, first: Chunk, extra: Sequence[int]) -> dict[str, int]:
    labels: dict[str, int] = {}
    for column in extra:
        if len(labels) == _MOST_LABELS:
            break
        name = source.names[column] if source.names else ""
        if not is_label_name(name):
            if holds_times(first, column):
                labels.setdefault(name, column)
        elif not is_blank(name):
            labels.setdefault(name, column)
        elif column in first.text or not np.isnan(first.values[:, column]).all():
            labels.setdefault("time" if holds_times(first, column) else "index", column)
    return labels


def _labels(source: Source, chunk: Chunk, column: int) -> Sequence[Label]:
    cells = [
        None if cell == ABSENT or (isinstance(cell, float) and not isfinite(cell)) else cell
        for cell in chunk.cells(column)
    ]
    return restore_numbers(cells) if source.all_text else cells
