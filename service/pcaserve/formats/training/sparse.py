"""Rows for a fit in which a sparse matrix stays sparse."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection, sparse_matrix
from pcaserve.formats.media import open_source
from pcaserve.formats.training.table import PREVIEW_ROWS, Reading, TrainingTable, table_of
from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import Progress
from pcaserve.pca.sparse.projection import Sparse


@dataclass(frozen=True)
class SparseTable(TrainingTable):
    matrix: Sparse


def read_sparse_training(
    body: Body,
    wanted: Selection | Layout,
    limits: Limits,
    scratch: Path,
    progress: Progress,
) -> TrainingTable:
    """As `read_training`, but a sparse matrix comes as a `SparseTable`."""
    source = open_source(body, wanted.expected, limits, scratch)
    if source.sparse is None:
        return table_of(source, wanted, scratch, progress)
    matrix = sparse_matrix(source, wanted)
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
