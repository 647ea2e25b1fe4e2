"""A fitted PCA, and what it computes from complete rows. Nothing here checks for overflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import cache_height, slices
from pcaserve.pca.recipe import Whitening
from pcaserve.pca.rows import FLOAT64_EPSILON

# What QR and SVD can add to any direction, as a share of the rows' whole deviation.
SOLVER_ROUNDING = 32 * FLOAT64_EPSILON
# The row's own rounding and that of the components can add up.
_ROUND_OFF_MARGIN = 2
# Up to this many multiplications, a call into NumPy costs more than the arithmetic it saves.
_FEW_PRODUCTS = 50_000


def leading_count(asked: int | None, kept: int) -> int:
    """How many of a model's scores to give."""
    if asked is not None and not 1 <= asked <= kept:
        raise Invalid(
            "invalid_option", f"n_components is {asked}, but this model allows 1 to {kept}."
        )
    return asked or kept


@dataclass(frozen=True)
class Projection:
    """Variances, components and errors are in scaled units: (row − mean) / scale."""

    mean: Floats  # d
    scale: Floats  # d
    components: Floats  # k × d, orthonormal
    explained_variance: Floats  # k; exactly 0 where it is only rounding
    explained_variance_ratio: Floats  # k
    singular_values: Floats  # k
    noise_variance: float  # the mean of the min(n, d) − k dropped eigenvalues
    spectrum: Floats  # the known eigenvalues: all min(n, d), or k from the randomized solver
    total_variance: float
    n_samples: int
    whiten: Whitening
    rounding: Floats  # d: the rounding error to expect in each column, at most

    @property
    def n_components(self) -> int:
        return len(self.components)

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def rank(self) -> int:
        """How many of the components have variance. They come first."""
        return int(np.count_nonzero(self.explained_variance))

    @property
    def score_width(self) -> int:
        return self.n_features if self.whiten == "zca" else self.n_components

    @property
    def residual_variance(self) -> float:
        """The dropped variance spread over all d − k directions: noise_variance unless n < d."""
        k, d = self.components.shape
        return float(self.noise_variance * (min(self.n_samples, d) - k) / max(d - k, 1))

    @cached_property
    def round_off(self) -> float:
        """The reconstruction error that rounding alone can give a row at the mean."""
        solver = SOLVER_ROUNDING**2 * self.total_variance
        return _ROUND_OFF_MARGIN * float(self.rounding @ self.rounding + solver)

    def project(self, rows: Floats, n_components: int | None = None) -> Floats:
        """n × d rows to their n × k scores, or the leading ones. With zca, to n × d."""
        k = leading_count(n_components, self.n_components)
        encoder = (self._whitener if self.whiten else self._encoder)[:, :k]
        scores = np.empty((len(rows), k))
        for where, centred in self._centred(rows):
            np.matmul(centred, encoder, out=scores[where])
        return scores @ self.components[:k] if self.whiten == "zca" else scores

    def inverse(self, scores: Floats) -> Floats:
        """What `project` gave, or its leading columns, back to n × d rows in original units."""
        width = scores.shape[1]
        if width > self.score_width or (self.whiten == "zca" and width < self.score_width):
            raise Invalid(
                "wrong_width",
                f"The rows have {width} scores, but this model gives {self.score_width}. "
                "Send what project returned.",
            )
        if self.whiten == "zca":
            scores, width = scores @ self.components.T, self.n_components
        if self.whiten:
            scores = scores * np.sqrt(self.explained_variance[:width])
        rows = np.empty((len(scores), self.n_features))
        for where in self._slices(len(rows)):
            np.matmul(scores[where], self._decoder[:width], out=rows[where])
            rows[where] += self.mean
        return rows

    def reconstruct(self, rows: Floats) -> Floats:
        """Each row's nearest point in the components' span, in original units."""
        nearest = np.empty(rows.shape)
        for where, centred in self._centred(rows):
            np.matmul(centred @ self._encoder, self._decoder, out=nearest[where])
            nearest[where] += self.mean
        return nearest

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's squared reconstruction error, and its Hotelling's T².

        The error is the norm of the residual vector: ‖row‖² − ‖scores‖² would cancel.
        """
        if len(rows) <= self._few_rows:
            mean, parts_of, sums_of = self._shortcut
            parts = (rows - mean).dot(parts_of)
            parts *= parts
            both = sums_of.dot(parts.T)
            return both[0], both[1]
        errors, t2 = np.empty(len(rows)), np.empty(len(rows))
        for where, centred in self._centred(rows):
            scores = centred @ self._encoder
            centred -= scores @ self._decoder
            np.dot(np.square(centred, out=centred), self._column_precision, out=errors[where])
            np.dot(np.square(scores, out=scores), self._score_precision, out=t2[where])
        return errors, t2

    def error_limit(self, limit: Floats | float, t2: Floats) -> Floats | float:
        """The limit on each row's error, raised by what rounding alone can give the row.

        That grows with T², as a row far along the components magnifies their own rounding.
        """
        return t2 * self._round_off + (limit + self.round_off)

    def log_likelihood(self, rows: Floats) -> Floats:
        """Each row's log density under probabilistic PCA, whose covariance is `covariance()`."""
        k, d = self.components.shape
        noise = self.residual_variance if k < d else 1.0
        if self.rank < k or noise == 0:
            raise Invalid(
                "no_density",
                "This model has no log-likelihood: its training rows do not vary in every "
                "direction that it models. Fit it with fewer components than the rows' rank.",
            )
        errors, t2 = self.distances(rows)
        log_determinant = np.log(self.explained_variance).sum() + (d - k) * np.log(noise)
        squares = t2 + errors / noise if k < d else t2
        return -0.5 * (squares + float(log_determinant + d * np.log(2 * np.pi)))

    def covariance(self) -> Floats:
        """The d × d covariance under probabilistic PCA."""
        noise = self.residual_variance
        covariance = (self.components.T * (self.explained_variance - noise)) @ self.components
        covariance[np.diag_indices_from(covariance)] += noise
        return covariance

    def _slices(self, n: int) -> Iterator[slice]:
        return slices(n, cache_height(self.n_features))

    def _centred(self, rows: Floats) -> Iterator[tuple[slice, Floats]]:
        """Cache-sized blocks of rows − mean, each of which the caller may overwrite."""
        for where in self._slices(len(rows)):
            yield where, rows[where] - self.mean

    # The scale is folded into these matrices, which saves a pass over the rows. The mean is not:
    # multiplying before centring loses the digits of rows that lie far from zero.

    @cached_property
    def _encoder(self) -> Floats:
        return np.ascontiguousarray((self.components / self.scale).T)

    @cached_property
    def _whitener(self) -> Floats:
        return self._encoder * np.sqrt(self._score_precision)

    @cached_property
    def _decoder(self) -> Floats:
        return self.components * self.scale

    @cached_property
    def _column_precision(self) -> Floats:
        return self.scale**-2

    @cached_property
    def _score_precision(self) -> Floats:
        variance = self.explained_variance
        return 1 / np.where(variance > 0, variance, np.inf)

    @cached_property
    def _round_off(self) -> Floats:
        return np.array(self.round_off)  # NumPy multiplies by it faster than by a Python number

    @cached_property
    def _few_rows(self) -> int:
        k, d = self.components.shape
        return _FEW_PRODUCTS // (d * (d + k)) or -1

    @cached_property
    def _shortcut(self) -> tuple[Floats, Floats, Floats]:
        """A matrix that gives residual and whitened scores at once, and one that sums each."""
        k, d = self.components.shape
        residual = np.diag(1 / self.scale) - self._encoder @ self.components
        sums_of = np.repeat(np.eye(2), [d, k], axis=1)
        return self.mean[None], np.hstack([residual, self._whitener]), sums_of
