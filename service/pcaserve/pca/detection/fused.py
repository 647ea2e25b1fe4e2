"""The common case, complete rows of ordinary size, as two matrix products."""

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import cache_height
from pcaserve.pca.detection.baseline import CERTAIN_SCORE, Regime
from pcaserve.pca.projection import Projection

# Up to this width, a d × d product costs less than the extra passes of the general route.
FUSED_COLUMNS = 256
# No product may pass this, so that its square, over any limit, is still finite.
_LARGEST_PRODUCT = 1e130


class Fused:
    """Reconstruction error, T² and each regime's distance are sums of squares of linear terms.

    One product gives all the terms and another all the sums.
    """

    def __init__(self, projection: Projection, regimes: tuple[Regime, ...], rate: float) -> None:
        components, variances = projection.components, projection.explained_variance
        k, d = components.shape
        across = np.linalg.qr(components.T, mode="complete").Q[:, k:]
        # Each part is a centre, a matrix of terms, and the weights of their squares in one sum.
        parts = [
            (projection.mean, across / projection.scale[:, None], np.ones(d - k)),
            (
                projection.mean,
                (components / projection.scale).T,
                1 / np.where(variances > 0, variances, np.inf),
            ),
        ]
        for regime in regimes:
            terms = regime.gaussian.whitener()
            weights = np.full(terms.shape[1], 1 / regime.limit(rate))
            parts.append((regime.gaussian.mean, terms, weights))
        # Gross training rows can put the projection's mean far from all normal rows.
        centre = regimes[0].gaussian.mean if regimes else projection.mean
        self._centre = centre[None]
        self._terms = np.hstack([terms for _, terms, _ in parts])
        self._offsets = np.hstack([(centre - mean) @ terms for mean, terms, _ in parts])[None]
        sum_of_term = np.repeat(np.arange(len(parts)), [len(weights) for *_, weights in parts])
        self._sums = np.eye(len(parts))[:, sum_of_term] * np.hstack([w for *_, w in parts])
        self._height = cache_height(len(sum_of_term))
        self._with_constants = [
            (2 + index, regime.gaussian)
            for index, regime in enumerate(regimes)
            if regime.gaussian.n_varying < d
        ]
        gain = max(1.0, self._sums.max(), 1 / projection.round_off(0.0)) ** 0.5
        reach = _LARGEST_PRODUCT / gain / max(1.0, abs(self._terms).sum())
        centres = max(abs(mean).max() for mean, *_ in parts)
        self._largest_squares = float(reach) ** 2 if centres < reach else 0.0

    def measure(self, rows: Floats) -> Floats | None:
        """One line each for error, T² and every regime's score. None for gaps or huge values."""
        if not np.vdot(rows, rows) < self._largest_squares:  # vdot overflows without a warning
            return None
        if len(rows) <= self._height:
            sums = self._sum(rows)
        else:
            starts = range(0, len(rows), self._height)
            sums = np.hstack([self._sum(rows[start : start + self._height]) for start in starts])
        for line, gaussian in self._with_constants:
            np.maximum(sums[line], CERTAIN_SCORE * gaussian.moved(rows).any(axis=1), out=sums[line])
        return sums

    def _sum(self, rows: Floats) -> Floats:
        terms = (rows - self._centre).dot(self._terms)
        terms += self._offsets
        terms *= terms
        sums: Floats = self._sums.dot(terms.T)
        return sums
