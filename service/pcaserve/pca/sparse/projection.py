"""A projection that also takes CSR rows, at a cost that follows their stored values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.blocks import cache_height, slices
from pcaserve.pca.projection import Projection, leading_count

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Sparse: TypeAlias = "csr_array[np.float64, tuple[int, int]]"

# ‖row‖² − ‖scores‖² keeps ten digits while it is this share of what was added up.
_LEAST_ERROR_SHARE = 1e-5
_PIECE_CELLS = 2**20


@dataclass(frozen=True)
class SparseProjection(Projection):
    """Centring moves past the product, as (row − mean)·v = row·v − mean·v.

    That costs no digits where a column is mostly 0, since its mean is then within a deviation of
    0. The other columns are centred first.
    """

    crowded: Flags  # d: the columns that were mostly not 0

    def project(self, rows: "Floats | Sparse", n_components: int | None = None) -> Floats:
        if isinstance(rows, np.ndarray):
            return super().project(rows, n_components)
        k = leading_count(n_components, self.n_components)
        scores = np.concatenate([scores[:, :k] for _, _, scores in self._pieces(rows)])
        if self.whiten:
            scores *= np.sqrt(self._score_precision[:k])
        return scores @ self.components[:k] if self.whiten == "zca" else scores

    def reconstruct(self, rows: "Floats | Sparse") -> Floats:
        if isinstance(rows, np.ndarray):
            return super().reconstruct(rows)
        scores = np.concatenate([scores for _, _, scores in self._pieces(rows)])
        return scores @ self._decoder + self.mean

    def distances(self, rows: "Floats | Sparse") -> tuple[Floats, Floats]:
        if isinstance(rows, np.ndarray):
            return super().distances(rows)
        precision = self._column_precision * ~self.crowded
        pull, errors, t2 = 2 * self.mean * precision, [], []
        for piece, centred, scores in self._pieces(rows):
            added = piece.power(2) @ precision + self.mean @ pull / 2
            added += centred**2 @ self._column_precision[self.crowded]
            error = added - piece @ pull - np.vecdot(scores, scores)
            cancelled = np.flatnonzero(error < _LEAST_ERROR_SHARE * added)
            for where in self._slices(len(cancelled)):
                error[cancelled[where]] = super().distances(piece[cancelled[where]].toarray())[0]
            errors.append(error)
            t2.append(scores**2 @ self._score_precision)
        return np.concatenate(errors), np.concatenate(t2)

    def _pieces(self, rows: Sparse) -> Iterator[tuple[Sparse, Floats, Floats]]:
        """Pieces of the rows, each with its crowded columns centred, and its plain scores."""
        crowded = np.flatnonzero(self.crowded)
        width = self.n_components + len(crowded)
        height = max(_PIECE_CELLS // width, cache_height(width))
        for piece in (rows[part] for part in slices(rows.shape[0], height)):
            centred = piece[:, crowded].toarray() - self.mean[crowded]
            scores = piece @ self._sparse_encoder - self._offset + centred @ self._encoder[crowded]
            yield piece, centred, scores

    @cached_property
    def _sparse_encoder(self) -> Floats:
        return self._encoder * ~self.crowded[:, None] if self.crowded.any() else self._encoder

    @cached_property
    def _offset(self) -> Floats:
        return self.mean @ self._sparse_encoder
