"""The leading k axes by Lanczos iteration from a seeded random start, run to convergence."""

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.solvers.lanczos import Lanczos, basis_size
from pcaserve.pca.solvers.problem import Problem, Solution

_WIDTH = 2
# An axis is off by at most its residual over the gap to the nearest other eigenvalue.
_AXIS_ERROR = 1e-10
# For each row of the symmetric matrix, forming it from a factor costs as much as this many
# products with the factor, and solving it whole as much as this many with the matrix itself.
_FORMING_PRODUCTS, _SOLVING_PRODUCTS = 0.1, 0.2
# Below this size the whole spectrum takes a few milliseconds, and is worth having.
_WORTHWHILE_SIZE = 256
# Components that stand clear of the rest take about k products and this many more.
_SPARE_PRODUCTS = 16
# Where this solver is asked for by name, it is given a fair try on a small matrix too.
_LEAST_ASKED_PRODUCTS = 200


def solve(problem: Problem, k: int, seed: int, asked: bool) -> Solution | None:
    """None if the iteration has not converged, or would not, by the time `eigh` is cheaper."""
    (height, d), size = problem.summary.spread.shape, problem.size
    most = int(size * (_FORMING_PRODUCTS + _SOLVING_PRODUCTS * size**2 / (height * d)))
    if asked:
        most = max(most, _LEAST_ASKED_PRODUCTS)
    elif size < _WORTHWHILE_SIZE or most < 2 * k + _SPARE_PRODUCTS:
        return None
    if size < d and size < basis_size(k, _WIDTH):  # the basis would outweigh the rows
        return None
    iteration = Lanczos(problem.covariance_times, d, _WIDTH, _allowed_residuals, most)
    pairs = iteration.leading_pairs(k, seed)
    if pairs is None:
        return None
    values, vectors = pairs
    return Solution(values, lambda k: vectors[:k] * ~problem.summary.constant)


def _allowed_residuals(values: Floats) -> Floats:
    gaps = values[:-1] - values[1:]
    gaps[1:] = np.minimum(gaps[1:], gaps[:-1])
    return _AXIS_ERROR * gaps
