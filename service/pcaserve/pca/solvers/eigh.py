"""The covariance route: fast, but an eigenvalue is only good to epsilon times the largest."""

import numpy as np
from scipy import linalg

from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.solvers.problem import Problem, Solution


def solve(problem: Problem) -> Solution:
    values, vectors = linalg.eigh(
        problem.matrix().T, driver="evd", overwrite_a=True, check_finite=False
    )
    shares = values[::-1][: problem.n_axes]
    shares = np.where(shares > FLOAT64_EPSILON * shares[0], shares, 0.0)
    return Solution(shares, lambda k: problem.axes(vectors.T[::-1][:k].copy()))
