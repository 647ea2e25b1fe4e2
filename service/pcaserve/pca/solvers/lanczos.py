"""The leading eigenpairs by block Lanczos iteration with thick restarts, in bounded memory.

The narrower the block, the fewer products are needed. But a block finds no more copies of a
repeated eigenvalue than it has vectors, so finding that many starts the search again, wider.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON

# A restart keeps k vectors and this share more, and makes room for this share more.
_SPARE_SHARE, _ROOM_SHARE = 0.6, 2.0
_LEAST_COUNT = 24
# Where eigenvalues tie, no solver can do better than a residual of a few epsilon.
_RESIDUAL_FLOOR = 16 * FLOAT64_EPSILON
# Eigenvalues closer than this share of the largest may hide others between them.
_CLUSTER = 1e-7
# Where orthogonalizing leaves less than this share of a vector, its rounding must be cleaned too.
_KEPT_SHARE = 0.5
# A test for convergence costs the cube of the basis, so it waits until that has grown this much.
_TEST_GROWTH = 1.1
# Tied eigenvalues promise no progress at all, and yet converge.
_SLOWEST_RATE = 0.02


@dataclass(frozen=True)
class Lanczos:
    times: Callable[[Floats], Floats]  # rows times the positive semidefinite matrix
    size: int
    width: int  # of a block: at least 2, or a repeated eigenvalue would go unnoticed
    allowed: Callable[[Floats], Floats]  # from descending eigenvalues to the residual each may have
    most_products: int  # counted in vectors

    def leading_pairs(
        self, k: int, seed: int, guess: Floats | None = None
    ) -> tuple[Floats, Floats] | None:
        """k eigenvalues, descending, and their k × size vectors; None if too slow to come.

        `guess` is a block to start from, whose vectors are near the answer.
        """
        if basis_size(k, self.width) >= self.size:  # one block may as well span everything
            values, vectors = np.linalg.eigh(self.times(np.eye(self.size)))
            return values[::-1][:k], vectors.T[::-1][:k]
        pairs = self._iterate(k, np.random.default_rng(seed), guess)
        if pairs and _may_lack_copies(pairs[0], self.width):
            return replace(self, width=2 * self.width).leading_pairs(k, seed)
        return pairs

    def _iterate(
        self, k: int, random: np.random.Generator, guess: Floats | None
    ) -> tuple[Floats, Floats] | None:
        width = self.width
        kept, full = _sizes(k, width)
        basis, projected = np.empty((full + width, self.size)), np.zeros((full, full))
        block = random.random((width, self.size)) - 0.5 if guess is None else guess
        basis[:width] = _next_block(block, basis[:0], random)
        first, end, tested = 0, 0, k if guess is None else 0
        for steps_left in reversed(range(self.most_products // width)):
            start, end = end, end + width
            images = self.times(basis[start:end])
            # But for rounding, images have parts along the last two blocks and a restart's only.
            near = slice(0 if start == first else start - width, end)
            projected[start:end, near] = parts = images @ basis[near].T
            images -= parts @ basis[near]
            basis[end : end + width] = _next_block(images, basis[:end], random)
            if end < min(_TEST_GROWTH * tested, full):
                continue
            tested = end
            values, mixes = np.linalg.eigh(projected[:end, :end])
            values, mixes = values[::-1][:kept], mixes.T[::-1][:kept].copy()
            residuals = mixes[:k, -width:] @ (images @ basis[end : end + width].T)
            allowed = np.maximum(self.allowed(values)[:k], _RESIDUAL_FLOOR * values[0])
            excess = (np.sqrt(np.vecdot(residuals, residuals)) / allowed).max()
            if excess <= 1:
                return values[:k], mixes[:k] @ basis[:end]
            if end > k + 2 * width and np.log(excess) > steps_left * _rate(values[k - 1 :], width):
                break
            if end == full:
                basis[:kept], basis[kept : kept + width] = mixes @ basis[:full], basis[full:]
                projected[:] = 0
                projected[:kept, :kept] = np.diag(values)
                first = end = tested = kept
        return None


def basis_size(k: int, width: int) -> int:
    """How many vectors the iteration holds."""
    return _sizes(k, width)[1] + width


def _sizes(k: int, width: int) -> tuple[int, int]:
    """The vectors in the basis after a restart, and before one."""
    count = max(k, _LEAST_COUNT, 2 * width)
    kept, room = (
        width * int(np.ceil(each / width))
        for each in (k + _SPARE_SHARE * count, _ROOM_SHARE * count)
    )
    return kept, kept + room


def _rate(values: Floats, width: int) -> float:
    """The logarithm of the factor by which a step shrinks the first value's residual."""
    ratio = values[0] / max(values[width], FLOAT64_EPSILON * values[0]) if values[0] > 0 else 1
    return max(float(np.arccosh(2 * ratio - 1)), _SLOWEST_RATE)


def _may_lack_copies(values: Floats, width: int) -> bool:
    """Whether a block's worth of values are equal. More copies of the last would change nothing."""
    above = values[values > values[-1] + _RESIDUAL_FLOOR * values[0]]
    lowest = above[width - 1 :]
    return bool((above[: len(lowest)] - lowest < _CLUSTER * values[0]).any())


def _next_block(block: Floats, basis: Floats, random: np.random.Generator) -> Floats:
    """Orthonormal rows that span what the block adds to the basis, or else random directions."""
    while True:
        before = np.sqrt(np.vecdot(block, block))
        block = block - block @ basis.T @ basis
        after = np.empty(len(block))
        for index, row in enumerate(block):
            if index:
                row -= (block[:index] @ row).dot(block[:index])
            after[index] = (row @ row) ** 0.5
            row *= 1 / (after[index] or 1)
        if (after > _KEPT_SHARE * before).all():
            return block
        spent = after <= _RESIDUAL_FLOOR * before
        block[spent] = random.random((spent.sum(), block.shape[1])) - 0.5
