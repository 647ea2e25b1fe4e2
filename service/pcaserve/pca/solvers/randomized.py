"""The leading k axes by block Krylov iteration from a seeded random start, run to convergence."""

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON
from pcaserve.pca.solvers.problem import Problem, Solution

_SPARE_VECTORS = 6
# An axis is off by at most its residual over the gap to the nearest other eigenvalue.
_AXIS_ERROR = 1e-10
# Where eigenvalues tie, no solver can do better than a residual of a few epsilon.
_RESIDUAL_FLOOR = 16 * FLOAT64_EPSILON
_ORTHOGONALITY = 1e-13
# With a basis past this share of the matrix, solving it whole would have cost less.
_BASIS_SHARE = 0.2
_SMALL_BASIS = 200
# Below this size the whole spectrum takes a few hundredths of a second, and is worth having.
_WORTHWHILE_SIZE = 800
_USUAL_STEPS = 6
# A test for convergence costs the cube of the basis, so it waits until that has grown this much.
_TEST_GROWTH = 1.1


def is_worthwhile(problem: Problem, k: int) -> bool:
    needed = _USUAL_STEPS * (k + _SPARE_VECTORS)
    return problem.size >= _WORTHWHILE_SIZE and needed <= _BASIS_SHARE * problem.size


def solve(problem: Problem, k: int, seed: int) -> Solution | None:
    """None if the iteration has not converged by the time another solver is cheaper."""
    size, width = problem.size, k + _SPARE_VECTORS
    most = min(size, max(int(_BASIS_SHARE * size), _SMALL_BASIS, _USUAL_STEPS * width))
    basis, images, projected = (
        np.empty((most, size)),
        np.empty((most, size)),
        np.zeros((most, most)),
    )
    block = np.random.default_rng(seed).standard_normal((width, size))
    tested = 0
    for start in range(0, most, width):
        end = min(start + width, most)
        basis[start:end] = _orthonormal(block[: end - start], basis[:start])
        block = images[start:end] = problem.times(basis[start:end])
        projected[start:end, :end] = block @ basis[:end].T
        if end < min(_TEST_GROWTH * tested, most):
            continue
        tested = end
        values, mixes = np.linalg.eigh(projected[:end, :end])
        values, leading = values[::-1], mixes.T[::-1][:k].copy()
        vectors = leading @ basis[:end]
        if _has_converged(values, vectors, leading @ images[:end]):
            break
    else:
        return None
    return Solution(values[:k].copy(), lambda k: problem.axes(vectors[:k]))


def _orthonormal(block: Floats, basis: Floats) -> Floats:
    for _ in range(2):  # the first round leaves rounding errors that normalising blows up
        block = np.linalg.qr((block - block @ basis.T @ basis).T).Q.T
    return block


def _has_converged(values: Floats, vectors: Floats, images: Floats) -> bool:
    k = len(vectors)
    steps = -np.diff(values, prepend=np.inf, append=0.0)
    gaps = np.minimum(steps[:k], steps[1 : k + 1])
    residuals = np.linalg.norm(images - values[:k, None] * vectors, axis=1)
    return bool(
        (residuals <= np.maximum(_AXIS_ERROR * gaps, _RESIDUAL_FLOOR * values[0])).all()
        and abs(vectors @ vectors.T - np.eye(k)).max() < _ORTHOGONALITY
    )
