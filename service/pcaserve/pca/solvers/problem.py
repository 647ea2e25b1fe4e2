"""What every solver is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.summary import Summary


@dataclass(frozen=True)
class Solution:
    shares: Floats  # the leading eigenvalues over the total variance, descending
    axes: Callable[[int], Floats]  # the first k axes, k × d; computed only once k is known


class Problem:
    """The covariance of the scaled columns, divided by its trace so that no unit matters.

    For a factor F with fewer rows than columns, the symmetric matrix to solve is the small FFᵀ,
    which has the same eigenvalues as FᵀF.
    """

    def __init__(self, summary: Summary, standardize: bool) -> None:
        if summary.count < 2:
            raise Invalid(
                "too_few_rows",
                f"After forgetting, the rows weigh as much as {summary.count:.3g} rows, and a fit "
                "needs 2. Send more rows, or forget less.",
            )
        varies = ~summary.constant
        if not varies.any():
            raise Invalid(
                "no_variance",
                "Every column is constant, so there are no components. Send rows that differ.",
            )
        self.summary = summary
        self.n_varying = int(varies.sum())
        self.n_axes = min(summary.n_rows, len(varies))
        self.possible_rank = min(summary.n_rows - 1, self.n_varying)
        self.size: int = min(summary.spread.shape)
        self.scale: Floats = np.where(varies & standardize, summary.deviation, 1.0)
        squares = float((summary.squares / self.scale**2)[varies].sum())
        self.total_variance = squares / (summary.count - 1)
        self._weights: Floats = varies / self.scale / squares**0.5
        self._wide = self.size < len(varies)
        # The share of the variance that rounding alone can give an axis along each column. The
        # largest singular value of n × d noise is √n + √d times its deviation.
        noise = summary.rounding * self._weights * (summary.count**0.5 + self.n_varying**0.5)
        self.rounding_shares: Floats = noise**2

    def factor(self) -> Floats:
        return self.summary.factored().spread * self._weights

    def matrix(self) -> Floats:
        """The symmetric matrix, as a fresh array."""
        if self.summary.is_factor:
            factor = self.factor()
            return factor @ factor.T if self._wide else factor.T @ factor
        matrix = self.summary.spread * self._weights
        matrix *= self._weights[:, None]
        return matrix

    def covariance_times(self, vectors: Floats) -> Floats:
        """Rows of `vectors` times the d × d matrix, even for wide data. It is never formed."""
        return self.summary.scatter_times(vectors * self._weights) * self._weights

    def axes(self, vectors: Floats) -> Floats:
        """The principal axes that belong to these eigenvectors (rows) of the symmetric matrix."""
        if not self._wide:
            return vectors * (self._weights > 0)  # no stray loading on a constant column
        axes = vectors @ self.summary.spread * self._weights
        axes /= np.sqrt(np.vecdot(axes, axes))[:, None]
        return axes
