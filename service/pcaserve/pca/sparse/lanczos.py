"""The leading eigenpairs by block Lanczos iteration with thick restarts, in bounded memory.

ARPACK takes one vector at a time. A few at once share each pass over the matrix and the basis.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON

# Wider blocks make each product cheaper still, but more products are needed.
_BLOCK = 4
# A restart keeps k vectors and this share more, and makes room for this share more.
_SPARE_SHARE, _ROOM_SHARE = 0.6, 2.0
_LEAST_COUNT = 24
_RESIDUAL_FLOOR = 16 * FLOAT64_EPSILON
# Where orthogonalizing leaves less than this share of a vector, its rounding must be cleaned too.
_KEPT_SHARE = 0.5
_MOST_RESTARTS, _TESTS_PER_RESTART = 500, 5


def basis_size(k: int) -> int:
    """How many vectors the iteration holds. The matrix must be larger than that."""
    return sum(_sizes(k)) + _BLOCK


def leading_pairs(
    times: Callable[[Floats], Floats], size: int, k: int, seed: int, tolerance: float
) -> tuple[Floats, Floats] | None:
    """k eigenvalues, descending, and their k × size vectors; None if they do not converge.

    `times` multiplies rows by the positive semidefinite matrix. `tolerance` bounds each vector's
    residual over its eigenvalue.
    """
    random = np.random.default_rng(seed)
    kept, room = _sizes(k)
    full = kept + room
    basis, projected = np.empty((full + _BLOCK, size)), np.zeros((full, full))
    basis[:_BLOCK] = _orthonormal(random.standard_normal((_BLOCK, size)))[0]
    first, between_tests = 0, room // _BLOCK // _TESTS_PER_RESTART * _BLOCK
    for _ in range(_MOST_RESTARTS):
        for start in range(first, full, _BLOCK):
            end = start + _BLOCK
            images = times(basis[start:end])
            # But for rounding, images have parts along the last two blocks and a restart's only.
            near = slice(0 if start == first else start - _BLOCK, end)
            parts = images @ basis[near].T
            images -= parts @ basis[near]
            projected[start:end, near] = parts
            basis[end : end + _BLOCK] = _next_block(images, basis[:end], random)
            if end < kept or (full - end) % between_tests:
                continue
            values, mixes = np.linalg.eigh(projected[:end, :end])
            values, mixes = values[::-1][:kept], mixes.T[::-1][:kept].copy()
            onward = images @ basis[end : end + _BLOCK].T
            residuals = np.linalg.norm(mixes[:k, -_BLOCK:] @ onward, axis=1)
            if (residuals <= np.maximum(tolerance * values[:k], _RESIDUAL_FLOOR * values[0])).all():
                return values[:k], mixes[:k] @ basis[:end]
        basis[:kept], basis[kept : kept + _BLOCK] = mixes @ basis[:full], basis[full:]
        projected[:] = 0
        projected[:kept, :kept], first = np.diag(values), kept
    return None


def _sizes(k: int) -> tuple[int, int]:
    count = max(k, _LEAST_COUNT)
    kept, room = k + _SPARE_SHARE * count, _ROOM_SHARE * count
    return _BLOCK * int(np.ceil(kept / _BLOCK)), _BLOCK * int(np.ceil(room / _BLOCK))


def _next_block(block: Floats, basis: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows that span what the block adds to the basis, or else random directions."""
    while True:
        before = np.linalg.norm(block, axis=1)
        block, after = _orthonormal(block - block @ basis.T @ basis)
        if (after > _KEPT_SHARE * before).all():
            return block
        spent = after <= _RESIDUAL_FLOOR * before
        block[spent] = random.standard_normal((spent.sum(), block.shape[1]))


def _orthonormal(block: Floats) -> tuple[Floats, Floats]:
    """The rows made orthonormal in turn, and the length that was new in each."""
    q, r = linalg.qr(block.T, mode="economic", check_finite=False)
    return np.asarray(q.T), np.abs(r.diagonal())
