"""A limit at any false-alarm rate, from the values that held-out normal rows gave."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from pcaserve.pca.arrays import Floats

Degrees = TypeVar("Degrees", float, Floats)

# Where a fixed rate is needed, so that nothing but the limits depends on the user's.
REFERENCE_RATE = 0.01
# Discrete data repeats the very value that is the limit; rounding must not decide those rows.
_TIE_MARGIN = 1 + 1e-9
# The spread of this many largest values sets the slope beyond the last of them. It is squared, as
# the χ² already serves light tails.
_SLOPE_VALUES, _SLOPE = 10, 3.0
_REMEMBERED_RATES = 16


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
        known = self._limits
        if (limit := known.get(rate)) is None:
            if len(known) >= _REMEMBERED_RATES:
                known.clear()
            limit = known[rate] = self._limit(rate)
        return limit

    @cached_property
    def _limits(self) -> dict[float, float]:
        return {}

    def _limit(self, rate: float) -> float:
        rank = (self.count + 1) * rate  # counted from the largest value
        observed = self.upper[min(max(int(rank), 1), len(self.upper)) - 1]
        if rank < 1 and observed > 0:
            largest = self.upper[:_SLOPE_VALUES]
            heaviness = 1 - largest[-1] / largest.mean()
            observed *= 1 - _SLOPE * heaviness**2 * math.log(rank)
        fitted = self.mean * chi_square(self.degrees, rate) / self.degrees
        return float(max(observed, fitted if self.degrees >= 1 else 0.0)) * _TIE_MARGIN


def chi_square(degrees: Degrees, rate: float) -> Degrees:
    """The value that χ² exceeds at this rate (Wilson and Hilferty; good from 1 degree up)."""
    variance = 2 / (9 * degrees)
    value: Degrees = degrees * (1 - variance - NormalDist().inv_cdf(rate) * variance**0.5) ** 3
    return value
