"""A fitted kernel PCA, and what it computes from complete rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.blocks import cache_height, slices
from pcaserve.pca.kernel.function import Gaussian, Polynomial
from pcaserve.pca.kernel.preimage import Preimage
from pcaserve.pca.projection import leading_count

# The error is a difference of squared lengths in feature space, and good to this share of them.
_ERROR_RESOLUTION = 1e-9


@dataclass(frozen=True)
class Embedding:
    """Scores from a row's kernel with m landmarks. Rows are in scaled units here."""

    kernel: Gaussian | Polynomial
    landmarks: Floats  # m × d
    weights: Floats  # m × (k + 1): the components, and last the mean, as mixes of the landmarks
    offsets: Floats  # k + 1: the mean's product with each of those
    explained_variance: Floats  # k

    def scores(self, rows: Floats) -> Floats:
        return np.concatenate([products[:, :-1] for _, products in self._products(rows)])

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's squared distance from the components' span in feature space, and its T²."""
        errors, t2 = [], []
        for block, products in self._products(rows):
            squares = products[:, :-1] ** 2
            own, of_mean = self.kernel.own(block), self.offsets[-1]
            error = own - of_mean - 2 * products[:, -1] - squares.sum(axis=1)
            errors.append(np.where(error < _ERROR_RESOLUTION * (own + of_mean), 0.0, error))
            t2.append(squares @ (1 / self.explained_variance))
        return np.concatenate(errors), np.concatenate(t2)

    @property
    def far_error(self) -> float:
        """The error of a row that is far from all others. Only an rbf kernel has one."""
        if not isinstance(self.kernel, Gaussian):
            return np.inf
        return float(1 + self.offsets[-1] - self.offsets[:-1] @ self.offsets[:-1])

    def _products(self, rows: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of rows, each with its centred images' products with components and mean."""
        for where in slices(len(rows), cache_height(len(self.landmarks))):
            block = rows[where]
            yield block, self.kernel.between(block, self.landmarks) @ self.weights - self.offsets


@dataclass(frozen=True)
class KernelProjection:
    """Kernels are taken of (row − mean) / scale. Variances and errors are in feature space."""

    mean: Floats  # d
    scale: Floats  # d
    embedding: Embedding
    preimage: Preimage
    spectrum: Floats  # the eigenvalues within the landmarks' span
    total_variance: float  # inside that span and out
    n_samples: int
    whiten: bool
    column_mean: Floats  # d
    leeway: Floats  # d: how far rounding moves a constant column; infinite for the others

    @property
    def explained_variance(self) -> Floats:
        return self.embedding.explained_variance

    @property
    def explained_variance_ratio(self) -> Floats:
        return self.explained_variance / self.total_variance

    @property
    def singular_values(self) -> Floats:
        return np.sqrt(self.explained_variance * (self.n_samples - 1))

    @property
    def noise_variance(self) -> float:
        """The mean of the n − k dropped eigenvalues."""
        dropped = self.total_variance - float(self.explained_variance.sum())
        return max(dropped, 0.0) / (self.n_samples - self.n_components)

    @property
    def n_components(self) -> int:
        return len(self.explained_variance)

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def score_width(self) -> int:
        return self.n_components

    def project(self, rows: Floats, n_components: int | None = None) -> Floats:
        k = leading_count(n_components, self.n_components)
        return self.embedding.scores(self._scaled(rows))[:, :k] / self._score_scale[:k]

    def inverse(self, scores: Floats) -> Floats:
        if scores.shape[1] != self.n_components:
            raise Invalid(
                "wrong_width",
                f"The rows have {scores.shape[1]} scores, but a kernel model's way back is "
                f"learned from all {self.n_components}. Send what project returned.",
            )
        return self.preimage.rows(scores * self._score_scale) * self.scale + self.mean

    def reconstruct(self, rows: Floats) -> Floats:
        return self.inverse(self.project(rows))

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        return self.embedding.distances(self._scaled(rows))

    @property
    def round_off(self) -> float:
        """The least error that is told from 0."""
        return _ERROR_RESOLUTION * self.total_variance

    def error_limit(self, limit: float, _t2: Floats) -> float:
        """Unlike a linear model's, it does not grow with T²."""
        return limit + self.round_off

    def moved(self, rows: Floats) -> Flags:
        """The rows with a move in a constant column, which has no scale to measure it by."""
        return np.asarray((abs(rows - self.column_mean) > self.leeway).any(axis=1))

    def _scaled(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.scale

    @cached_property
    def _score_scale(self) -> Floats:
        return np.sqrt(self.explained_variance) if self.whiten else np.ones(self.n_components)
