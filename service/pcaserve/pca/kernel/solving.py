"""Kernel PCA as linear PCA of the rows' coordinates in the span of some landmarks (Nyström).

With every row a landmark nothing lies outside that span, and the result is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import even_blocks
from pcaserve.pca.component_count import count_components
from pcaserve.pca.kernel.defaults import kernel_of
from pcaserve.pca.kernel.function import Gaussian, Polynomial
from pcaserve.pca.kernel.projection import Embedding
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON, Rows
from pcaserve.pca.solvers import eigh
from pcaserve.pca.solvers.problem import Problem
from pcaserve.pca.summarizing import summarize

# A landmark whose image has less than this share of its squared length outside the span of the
# others adds only rounding. Smooth kernels on few columns so keep a few hundred at most.
_NEW_SHARE = 1e-14
# Kernel values are rounded before they are centred, so variance under this share of them is noise.
_LEAST_VARIANCE = 1e-13
# Squares of coordinates must stay within what a summary takes.
_LARGEST_KERNEL = 1e250
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Solved:
    embedding: Embedding
    spectrum: Floats
    total_variance: float


class _Coordinates:
    """The rows' images in an orthonormal basis of the landmarks' span, made block by block."""

    epsilon = FLOAT64_EPSILON

    def __init__(self, rows: Rows, kernel: Gaussian | Polynomial, candidates: Floats) -> None:
        self._rows, self._kernel = rows, kernel
        lengths = np.sqrt(self._own(candidates))
        lengths[lengths == 0] = 1.0
        cosines = kernel.between(candidates, candidates)
        cosines /= lengths
        cosines /= lengths[:, None]
        packed, pivots, rank, _ = lapack.dpstrf(cosines.T, tol=_NEW_SHARE, overwrite_a=True)
        if not rank:
            raise _no_variance()
        chosen = pivots[:rank] - 1
        self.landmarks: Floats = candidates[chosen]
        self.factor: Floats = np.asfortranarray(np.triu(packed[:rank, :rank]) * lengths[chosen])
        self.shape = rows.shape[0], rank
        self.mean_square = 0.0  # of the whole images; known after a pass

    def blocks(self) -> Iterator[Floats]:
        total = 0.0
        for block in even_blocks(self._rows, _BLOCK_ROWS):
            total += self._own(block).sum()
            values = self._kernel.between(block, self.landmarks)
            solved = solve_triangular(self.factor, values.T, "T", overwrite_b=True)
            yield np.asarray(solved.T, np.float64)
        self.mean_square = total / self.shape[0]

    def _own(self, rows: Floats) -> Floats:
        own = self._kernel.own(rows)
        if not own.max() < _LARGEST_KERNEL:
            raise Invalid(
                "out_of_range", "The kernel overflows. Lower gamma or degree, or standardize."
            )
        return own


def solve(rows: Rows, sample: Floats, recipe: Recipe) -> Solved:
    """Fit scaled rows, with landmarks drawn from `sample`. A count past the rank is cut to it."""
    kernel, drawn = kernel_of(recipe), np.random.default_rng(recipe.seed).permutation(len(sample))
    coordinates = _Coordinates(rows, kernel, sample[drawn[: recipe.n_landmarks]])
    summary = summarize(coordinates)
    n, mean = summary.count, summary.mean
    floor = _LEAST_VARIANCE * coordinates.mean_square
    if summary.constant.all():
        raise _no_variance()
    problem = Problem(summary, standardize=False)
    solution = eigh.solve(problem)
    spectrum = solution.shares * problem.total_variance
    spectrum = spectrum[spectrum > floor]
    if not len(spectrum):
        raise _no_variance()
    outside = (coordinates.mean_square - mean @ mean) * n / (n - 1) - problem.total_variance
    total = problem.total_variance + (float(outside) if outside > floor else 0.0)

    k = count_components(recipe.n_components, spectrum / total, problem)
    k = min(k, len(spectrum), recipe.most_components or k)
    directions = np.vstack([solution.axes(k), mean])
    weights = np.ascontiguousarray(solve_triangular(coordinates.factor, directions.T))
    embedding = Embedding(kernel, coordinates.landmarks, weights, directions @ mean, spectrum[:k])
    return Solved(embedding, spectrum, total)


def _no_variance() -> Invalid:
    return Invalid("no_variance", "To this kernel all rows look the same. Raise gamma.")
