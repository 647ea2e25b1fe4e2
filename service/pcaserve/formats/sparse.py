"""Read a body so that a sparse matrix stays sparse. Any other table is read as usual."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.formats.batch import Batch, Block, blocks_of, read_batch, unpacks_large
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.media import open_source
from pcaserve.formats.source import Source
from pcaserve.formats.training import PREVIEW_ROWS, Reading, TrainingTable, table_of
from pcaserve.formats.values import Markers
from pcaserve.pca.arrays import Floats
from pcaserve.pca.sparse.projection import Sparse


@dataclass(slots=True, kw_only=True)
class SparseSource(Source):
    """Its chunks are dense, for the callers that know no better."""

    matrix: Sparse  # float64, with sorted indices and no duplicates, zeros or infinities


@dataclass(frozen=True)
class SparseTable(TrainingTable):
    matrix: Sparse


def read_sparse_batch(body: Body, layout: Layout, limits: Limits, scratch: Path | None) -> Batch:
    """As `read_batch`, but a sparse matrix comes as one block whose values are a CSR array."""
    if not unpacks_large(body.content_type):
        return read_batch(body, layout, limits, scratch)
    source = open_source(body, layout.expected, limits, scratch)
    if not isinstance(source, SparseSource):
        return Batch(blocks_of(source, layout), source.state)
    matrix: Any = _matrix(source, layout)
    return Batch((Block(matrix, {}),), source.state)


def read_sparse_training(
    body: Body,
    wanted: Selection | Layout,
    limits: Limits,
    scratch: Path,
    progress: Callable[[float], None],
) -> TrainingTable:
    """As `read_training`, but a sparse matrix comes as a `SparseTable`."""
    source = open_source(body, wanted.expected, limits, scratch)
    if not isinstance(source, SparseSource):
        return table_of(source, wanted, scratch, progress)
    matrix = _matrix(source, wanted)
    preview = matrix[:PREVIEW_ROWS].toarray()
    reading = Reading(
        format=source.format,
        ignored_columns=(),
        missing_cells=int(np.isnan(matrix.data).sum()),
        status_words={},
        dialect=source.dialect,
        preview=np.where(np.isnan(preview), np.array(None), preview).tolist(),
    )

    def read() -> Iterator[Floats]:
        assert source.reread
        return (chunk.values for chunk in source.reread())

    names = wanted.names if isinstance(wanted, Layout) else None
    return SparseTable(matrix.shape, source.epsilon([0]), names, reading, read, matrix)


def _matrix(source: SparseSource, wanted: Selection | Layout) -> Sparse:
    if isinstance(wanted, Selection):
        wanted.candidates(source)  # refuses a choice of columns, which have no names here
    elif source.width != wanted.width:
        raise Invalid(
            "wrong_width",
            f"The matrix has {source.width:,} columns and the model takes {wanted.width:,}. "
            "Build it with the vocabulary of the fit.",
        )
    source.matrix.data = Markers(wanted.missing_values).blank_out(source.matrix.data)
    return source.matrix
