"""The covariance route: fast, but an eigenvalue is only good to epsilon times the largest.

These are the steps of LAPACK's symmetric eigensolvers, taken apart so that the whole spectrum can
choose k before any vector is computed. That halves the time on large matrices.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.solvers.problem import Problem, Solution

# Workspace for each row or column: enough for LAPACK to use its blocked code.
_WORK = 128
# Past this share of the vectors, computing all at once is faster than one by one.
_FEW_VECTORS = 0.05


def solve(problem: Problem) -> Solution:
    size = problem.size
    reflectors, diagonal, beside, gains, _ = lapack.dsytrd(
        problem.matrix().T, lower=True, lwork=_WORK * size, overwrite_a=True
    )
    values = linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")[::-1]
    shares: Floats = np.where(values > FLOAT64_EPSILON * values[0], values, 0.0)
    shares[problem.possible_rank :] = 0.0

    def axes(k: int) -> Floats:
        _, vectors = linalg.eigh_tridiagonal(
            diagonal,
            beside,
            select="i" if k < _FEW_VECTORS * size else "a",
            select_range=(size - k, size - 1),
        )
        vectors = vectors[:, ::-1][:, :k]
        if size > 1:
            work = _WORK * (size + _WORK)
            vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], gains, vectors[1:], work)[0]
        return problem.axes(np.ascontiguousarray(vectors.T))

    return Solution(shares[: problem.n_axes], axes)
