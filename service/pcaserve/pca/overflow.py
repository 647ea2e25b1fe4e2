"""Overflow is let through the arithmetic and found in the results, where it has a row."""

import numpy as np

from pcaserve.errors import InvalidRow
from pcaserve.pca.arrays import Floats

unchecked = np.errstate(over="ignore", invalid="ignore", divide="ignore")


def finite(values: Floats, remedy: str = "Check its unit, or send it as missing.") -> Floats:
    """The values, which have a line for each row, if all are finite."""
    if not np.vdot(values, values) < np.inf:
        fine = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        if not fine.all():
            raise InvalidRow(
                "out_of_range",
                f"A value is so far from the training rows that the result overflows. {remedy}",
                int(fine.argmin()),
            )
    return values
