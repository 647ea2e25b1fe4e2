"""Which columns make a row abnormal."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.detection.series import moving_average
from pcaserve.pca.results import Causes

# No weight enters a moving average larger (4 deviations), so a gross row is soon forgotten.
_LARGEST_REMEMBERED = 16.0


@dataclass(frozen=True)
class Recent:
    """What a series adds to its rows' causes."""

    stuck: Flags  # n × d
    mild: Flags  # the rows that would pass by themselves, so that any flag is their average's
    blame: Floats  # d: the moving average of the weights before the first row


def find_causes(
    gaussians: list[Gaussian], regimes: Integers, rows: Floats, recent: Recent | None, count: int
) -> tuple[Causes, Floats | None]:
    """Rank each row's columns by how much of its distance they explain, in its own regime.

    A column at fault for certain (stuck, a constant that moved, any of an empty row) weighs
    more than all the others together. Also gives a series' blame after the last row.
    """
    weights, expected, blame = np.empty(rows.shape), np.empty(rows.shape), None
    certain = recent.stuck.copy() if recent else np.zeros(rows.shape, dtype=bool)
    certain[np.isnan(rows).all(axis=1)] = True
    for index in np.unique(regimes):
        gaussian, members = gaussians[index], regimes == index
        weights[members], expected[members] = gaussian.surprises(rows[members])
        certain[np.ix_(members, ~gaussian.varies)] |= gaussian.moved(rows[members])
    if recent:
        excess = np.maximum(weights.max(axis=1, keepdims=True) / _LARGEST_REMEMBERED, 1)
        averages = moving_average(weights / excess, recent.blame)
        weights[recent.mild], blame = averages[recent.mild], averages[-1].copy()
    weights += certain * (weights.sum(axis=1, keepdims=True) + 1)
    total = weights.sum(axis=1, keepdims=True)
    shares = weights / np.where(total > 0, total, 1)

    count = min(count, rows.shape[1])
    leading = np.sort(np.argpartition(-shares, count - 1, axis=1)[:, :count], axis=1)
    each_row = np.arange(len(rows))[:, None]
    leading = leading[each_row, np.argsort(-shares[each_row, leading], axis=1, kind="stable")]
    cells = each_row, leading
    columns = np.where(shares[cells] > 0, leading, -1)
    return Causes(columns, shares[cells], rows[cells], expected[cells]), blame
