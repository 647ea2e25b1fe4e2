"""A training table that is held as a sparse matrix."""

from dataclasses import dataclass

from pcaserve.formats.training import TrainingTable
from pcaserve.pca.sparse.projection import Sparse


@dataclass(frozen=True)
class SparseTable(TrainingTable):
    matrix: Sparse
