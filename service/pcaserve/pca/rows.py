"""Training rows, as a source that can be read in blocks more than once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from pcaserve.pca.arrays import Floats

FLOAT64_EPSILON = float(np.finfo(np.float64).eps)
# Values that were themselves computed carry a few roundings.
ARITHMETIC_EPSILON = 4 * FLOAT64_EPSILON

# Told the share of some long work that is done.
Progress: TypeAlias = Callable[[float], None]


class Rows(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def epsilon(self) -> float:
        """The relative rounding of the type that the values arrived in."""

    def blocks(self) -> Iterator[Floats]:
        """All rows in order, as read-only float64 blocks of any height. NaN is a gap."""


@dataclass(frozen=True)
class RowsInMemory:
    values: Floats
    epsilon: float = FLOAT64_EPSILON

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def blocks(self) -> Iterator[Floats]:
        yield self.values
