"""Normal operation as a few regimes. A row is as abnormal as it is in the one that suits it."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.detection.tail import Tail

# The score of what no distance measures: a constant column that moves, or a row with no value.
CERTAIN_SCORE = 1000.0
# The least distance that counts, for a regime whose rows are all the same.
LEAST_DISTANCE = 1e-6


@dataclass(frozen=True)
class Regime:
    """One operating state."""

    gaussian: Gaussian
    tail: Tail

    @property
    def usual(self) -> float:
        return max(self.tail.median, LEAST_DISTANCE)

    def limit(self, rate: float) -> float:
        return max(self.tail.limit(rate), LEAST_DISTANCE)


@dataclass(frozen=True)
class Match:
    """Each row in its best regime."""

    regime: Integers
    distance: Floats  # of the observed cells
    score: Floats
    certain: Flags
    filled: Floats


@dataclass(frozen=True)
class Baseline:
    regimes: tuple[Regime, ...]  # the largest first

    def match(self, rows: Floats, rate: float) -> Match:
        gaps = np.isnan(rows)
        best = self._match_one(0, rows, gaps, rate)
        for index in range(1, len(self.regimes)):
            other = self._match_one(index, rows, gaps, rate)
            better = other.score < best.score
            best = Match(
                np.where(better, index, best.regime),
                np.where(better, other.distance, best.distance),
                np.minimum(other.score, best.score),
                np.where(better, other.certain, best.certain),
                np.where(better[:, None], other.filled, best.filled) if gaps.any() else rows,
            )
        return best

    def _match_one(self, index: int, rows: Floats, gaps: Flags, rate: float) -> Match:
        regime = self.regimes[index]
        gaussian, filled = regime.gaussian, regime.gaussian.fill(rows)
        distance = gaussian.distance(filled)
        score = distance / regime.limit(rate)
        certain = np.asarray(gaussian.moved(rows).any(axis=1))
        if filled is not rows:
            score /= gaussian.limit_share(gaps, rate)
            certain |= gaps.all(axis=1)
        score = np.maximum(score, CERTAIN_SCORE * certain)
        return Match(np.full(len(rows), index), distance, score, certain, filled)
