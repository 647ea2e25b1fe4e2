"""The SVD of the rows' factor: slower, but a deviation is good to epsilon times the largest."""

import numpy as np
from scipy import linalg

from pcaserve.pca.arrays import Floats
from pcaserve.pca.factors import triangular_factor
from pcaserve.pca.projection import SOLVER_ROUNDING
from pcaserve.pca.solvers.problem import Problem, Solution


def solve(problem: Problem) -> Solution:
    """Axes whose variance is only rounding get exactly 0 and come last."""
    factor = problem.factor()
    if len(factor) > factor.shape[1]:
        factor = triangular_factor(factor)
    values, axes = _singular_pairs(factor)
    shares = values**2
    # Judged axis by axis, so that one coarse column does not hide a fine one.
    rounding = np.einsum("kd,kd,d->k", axes, axes, problem.rounding_shares) + SOLVER_ROUNDING**2
    noise = shares <= rounding
    noise[0] = False  # some column varies, so the first axis is real
    noise[problem.possible_rank :] = True
    shares[noise] = 0.0
    order = np.argsort(noise, kind="stable")[: problem.n_axes]
    return Solution(shares[order], lambda k: axes[order[:k]])


def _singular_pairs(factor: Floats) -> tuple[Floats, Floats]:
    # The transpose is tall and in LAPACK's order, which is the faster way round.
    try:
        axes, values, _ = linalg.svd(factor.T, full_matrices=False, lapack_driver="gesdd")
    except linalg.LinAlgError:  # divide and conquer can fail to converge
        axes, values, _ = linalg.svd(factor.T, full_matrices=False, lapack_driver="gesvd")
    return values, axes.T
