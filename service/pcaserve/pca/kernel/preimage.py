"""The way back from kernel scores to rows, which has no formula and so is learned."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.kernel.function import Gaussian

_MOST_ANCHORS, _ROWS_PER_ANCHOR = 256, 4
# Ridges to choose from, as shares of the design's largest eigenvalue.
_RIDGES = np.logspace(-10, -1, 10)


@dataclass(frozen=True)
class Preimage:
    """A ridge regression of the rows on their scores, and on bumps around some of those."""

    unit: float  # the scores' typical length
    anchors: Floats  # a × k, in that unit
    weights: Floats  # (k + a) × d
    intercept: Floats  # d

    @classmethod
    def learn(cls, scores: Floats, rows: Floats) -> "Preimage":
        n = len(rows)
        unit = float(np.sqrt(np.vdot(scores, scores) / n)) or 1.0
        count = min(_MOST_ANCHORS, n // _ROWS_PER_ANCHOR)
        anchors = scores[np.linspace(0, n - 1, count).astype(np.int64)] / unit
        design = _design(scores / unit, anchors)
        centre, mean = design.mean(axis=0), rows.mean(axis=0)
        weights = _ridge_regression(design - centre, rows - mean)
        return cls(unit, anchors, weights, mean - centre @ weights)

    def rows(self, scores: Floats) -> Floats:
        return _design(scores / self.unit, self.anchors) @ self.weights + self.intercept


def _design(scores: Floats, anchors: Floats) -> Floats:
    return np.hstack([scores, Gaussian(gamma=1.0).between(scores, anchors)])


def _ridge_regression(design: Floats, targets: Floats) -> Floats:
    """The weights for centred data, with the ridge chosen by generalized cross-validation."""
    values, vectors = np.linalg.eigh(design.T @ design)
    values = values.clip(min=0)
    moments = vectors.T @ (design.T @ targets)
    damped = values + _RIDGES[:, None] * (values[-1] or 1.0)
    explained = ((2 - values / damped) / damped) @ np.vecdot(moments, moments)
    freedom = len(design) - (values / damped).sum(axis=1)
    best = np.argmin((np.vdot(targets, targets) - explained) / freedom**2)
    weights: Floats = vectors @ (moments / damped[best, :, None])
    return weights
