"""Lanczos iteration as it suits a sparse matrix, which may be too large for any other solver."""

from collections.abc import Callable

from pcaserve.pca.arrays import Floats
from pcaserve.pca.solvers import lanczos

# A block shares each pass over the matrix and the basis, but wider ones need more products.
_WIDTH = 4
# The iteration gives up once it has made this many times as many vectors as it holds.
_MOST_BASES = 300


def basis_size(k: int) -> int:
    return lanczos.basis_size(k, _WIDTH)


def leading_pairs(
    times: Callable[[Floats], Floats], size: int, k: int, seed: int, tolerance: float
) -> tuple[Floats, Floats] | None:
    """`tolerance` bounds each vector's residual over its eigenvalue."""
    most = _MOST_BASES * basis_size(k)
    iteration = lanczos.Lanczos(times, size, _WIDTH, lambda values: tolerance * values, most)
    return iteration.leading_pairs(k, seed)
