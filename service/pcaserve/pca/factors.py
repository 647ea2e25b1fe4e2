"""Between a scatter matrix S and a factor F with FᵀF = S."""

import numpy as np
from scipy.linalg import lapack

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON

_QR_PANEL = 32
# A scatter's entries are good to some tens of epsilon; a smaller pivot is that error alone.
_PIVOT_EPSILONS = 100


def triangular_factor(tall: Floats) -> Floats:
    """The d × d triangle R of the QR decomposition of an m × d matrix, m ≥ d."""
    d = tall.shape[1]
    packed, _, _ = lapack.dgeqrt(min(_QR_PANEL, d), tall)
    return np.ascontiguousarray(np.triu(packed[:d]))


def cholesky_factor(scatter: Floats) -> Floats:
    """A d × d factor, with rows of zeros for the directions that the scatter cannot resolve.

    Pivoting on the correlations makes that judgement independent of the columns' units.
    """
    norms = np.sqrt(scatter.diagonal())
    divisors = np.where(norms > 0, norms, 1.0)
    tolerance = max(len(scatter), _PIVOT_EPSILONS) * FLOAT64_EPSILON
    packed, pivots, rank, _ = lapack.dpstrf(scatter / divisors / divisors[:, None], tol=tolerance)
    factor = np.zeros(scatter.shape)
    factor[:rank, pivots - 1] = np.triu(packed[:rank])
    return factor * norms
