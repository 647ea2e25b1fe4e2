"""A sparse matrix as the solvers see it: centred and scaled, though neither is ever written out."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.blocks import slices
from pcaserve.pca.factors import triangular_factor
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.solvers.problem import Problem
from pcaserve.pca.sparse.products import Bands
from pcaserve.pca.sparse.projection import Sparse
from pcaserve.pca.summary import Summary, in_range

# Past this share of stored values, BLAS on dense blocks beats a sparse product.
_DENSE_PRODUCT_FILL = 0.05
_BLOCK_CELLS = 2**21
_STRAY_LOADING = 1e-12


class SparseProblem(Problem):
    """The scaled rows are `stored` less `offset` in every row.

    The symmetric matrix is that of the shorter side. Without `center`, everything is measured
    from 0 in place of the mean, so standardizing divides by the root mean square.
    """

    def __init__(self, rows: Sparse, recipe: Recipe, epsilon: float) -> None:
        n, d = rows.shape
        origin = _origin(rows) if recipe.center else np.zeros(d)
        self.crowded: Flags = origin != 0
        if self.crowded.any():
            rows = rows - csr_array(np.ones((n, 1))) @ csr_array(origin[None])
        super().__init__(_columns(rows, origin, recipe.center, epsilon), recipe.standardize)
        self.size, self._wide = min(n, d), n < d
        self.possible_rank = min(n - recipe.center, self.n_varying)
        self.shape = n, d
        scaled = rows.data * self._weights[rows.indices]
        self._stored: Sparse = csr_array((scaled, rows.indices, rows.indptr), shape=(n, d))
        self._offset = self.summary.offset * self._weights
        # With the longer side first, the matrix is _tall − outer(_long, _short).
        self._tall = self._stored.T if self._wide else self._stored
        self._flat = self._tall.T
        self._long, self._short = (self._offset, np.ones(n))[:: 1 if self._wide else -1]
        # Its square is _flat @ _tall − outer(_pull, _short) − outer(_short, _pull).
        self._pull = self._flat @ self._long - self._short * (self._long @ self._long) / 2

    def times(self, vectors: Floats) -> Floats:
        """Rows of `vectors` times the symmetric matrix, which is never formed."""
        there, back = self._bands
        images = np.ascontiguousarray(back.times(there.times(vectors.T)).T)
        images -= np.outer(vectors @ self._pull, self._short)
        images -= np.outer(vectors @ self._short, self._pull)
        return images

    def matrix(self) -> Floats:
        if self._stored.nnz > _DENSE_PRODUCT_FILL * self.shape[0] * self.shape[1]:
            matrix = np.zeros((self.size, self.size))
            for block in self._blocks(self._tall.tocsr(), self._long, self._short):
                matrix += block.T @ block
            return matrix
        matrix = (self._flat @ self._tall).toarray(order="C")
        matrix -= np.outer(self._pull, self._short)
        matrix -= np.outer(self._short, self._pull)
        return matrix

    def factor(self) -> Floats:
        n, d = self.shape
        factor = np.empty((0, d))
        for block in self._blocks(self._stored, np.ones(n), self._offset):
            factor = np.vstack([factor, block])
            if len(factor) > d:
                factor = triangular_factor(factor)
        return factor

    def axes(self, vectors: Floats) -> Floats:
        if self._wide:  # QR also completes the axes that have no variance
            axes = self._tall @ vectors.T - np.outer(self._long, vectors @ self._short)
            return np.asarray(linalg.qr(axes, mode="economic")[0].T)
        # No stray loading on a constant column, unless that column is the axis.
        return np.where(self.summary.constant & (abs(vectors) < _STRAY_LOADING), 0.0, vectors)

    @cached_property
    def _bands(self) -> tuple[Bands, Bands]:
        rows, columns = Bands(self._stored), Bands(self._stored.T)
        return (columns, rows) if self._wide else (rows, columns)

    @staticmethod
    def _blocks(stored: Sparse, left: Floats, right: Floats) -> Iterator[Floats]:
        for rows in slices(len(left), max(_BLOCK_CELLS // len(right), 1)):
            yield stored[rows].toarray() - np.outer(left[rows], right)


def _origin(rows: Sparse) -> Floats:
    """Each column's median where that can differ from 0. It is within a deviation of the mean."""
    n, d = rows.shape
    origin = np.zeros(d)
    crowded = np.flatnonzero(np.bincount(rows.indices, minlength=d) > n / 2)
    if len(crowded):
        origin[crowded] = np.median(rows[:, crowded].toarray(), axis=0, overwrite_input=True)
    return origin


def _columns(shifted: Sparse, origin: Floats, center: bool, epsilon: float) -> Summary:
    """A summary that is right for each column alone: its factor is one row."""
    (n, d), columns, values = shifted.shape, shifted.indices, shifted.data
    columns = columns.astype(np.intp)  # once, rather than in every count
    offset = np.bincount(columns, values, d) / n if center else np.zeros(d)
    zeros = n - np.bincount(columns, minlength=d)
    squares = np.bincount(columns, (values - offset[columns]) ** 2, d) + zeros * offset**2
    summary = Summary(n, float(n), origin, offset, np.sqrt(squares)[None], True, epsilon)
    return in_range(summary, moved=zeros < n)
