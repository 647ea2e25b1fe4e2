"""A limit at any false-alarm rate, from the values that held-out normal rows gave."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from pcaserve.pca.arrays import Floats

Degrees = TypeVar("Degrees", float, Floats)

# Where a fixed rate is needed, so that nothing but the limits depends on the user's.
REFERENCE_RATE = 0.01
# Discrete data repeats the very value that is the limit; rounding must not decide those rows.
_TIE_MARGIN = 1 + 1e-9
# The largest values whose spacing sets the slope beyond the last of them.
_SLOPE_VALUES = 10
# The largest value stands for rates down to this rank, as it is mostly well above the next.
_LAST_RANK = 0.5


@dataclass(frozen=True)
class Tail:
    upper: Floats  # the larger half of the values, descending
    count: int
    mean: float
    degrees: float  # of the scaled χ² that has the values' mean and variance

    @classmethod
    def of(cls, values: Floats) -> "Tail":
        mean = float(values.mean())
        spread = float((values / mean).var()) if mean else 0.0
        upper = np.sort(values)[::-1][: len(values) // 2 + 1].copy()
        return cls(upper, len(values), mean, 2 / max(spread, 1e-12))

    @property
    def median(self) -> float:
        return float(self.upper[-1])

    def limit(self, rate: float) -> float:
        """The larger of the order statistic and Box's χ² approximation, for a rate in (0, 0.5].

        The first holds for any distribution, but is noisy where few values lie above it.
        """
        rank = (self.count + 1) * rate  # counted from the largest value
        observed = self.upper[min(max(int(rank), 1), len(self.upper)) - 1]
        if rank < _LAST_RANK:
            largest = self.upper[:_SLOPE_VALUES]
            observed += (largest.mean() - largest[-1]) * math.log(_LAST_RANK / rank)
        fitted = self.mean * chi_square(self.degrees, rate) / self.degrees
        return float(max(observed, fitted if self.degrees >= 1 else 0.0)) * _TIE_MARGIN


def chi_square(degrees: Degrees, rate: float) -> Degrees:
    """The value that χ² exceeds at this rate (Wilson and Hilferty; good from 1 degree up)."""
    variance = 2 / (9 * degrees)
    value: Degrees = degrees * (1 - variance - NormalDist().inv_cdf(rate) * variance**0.5) ** 3
    return value
