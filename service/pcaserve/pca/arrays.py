"""Array types shared by the whole service, and the fastest ways down their columns."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def column_means(rows: Floats) -> Floats:
    """As a product, which is several times faster than a mean down narrow columns."""
    return np.ones(len(rows)) @ rows / len(rows)


def column_squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", rows, rows))
