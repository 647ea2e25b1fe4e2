"""Which columns make a row abnormal."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.results import Causes


def find_causes(
    gaussians: list[Gaussian], regimes: Integers, rows: Floats, stuck: Flags | None, count: int
) -> Causes:
    """Rank each row's columns by how much of its distance they explain, in its own regime.

    A column at fault for certain (stuck, a constant that moved, any of an empty row) weighs
    more than all the others together.
    """
    weights, expected = np.empty(rows.shape), np.empty(rows.shape)
    certain = np.zeros(rows.shape, dtype=bool) if stuck is None else stuck.copy()
    certain[np.isnan(rows).all(axis=1)] = True
    for index in np.unique(regimes):
        gaussian, members = gaussians[index], regimes == index
        weights[members], expected[members] = gaussian.surprises(rows[members])
        certain[np.ix_(members, ~gaussian.varies)] |= gaussian.moved(rows[members])
    weights += certain * (weights.sum(axis=1, keepdims=True) + 1)
    total = weights.sum(axis=1, keepdims=True)
    shares = weights / np.where(total > 0, total, 1)

    count = min(count, rows.shape[1])
    leading = np.sort(np.argpartition(-shares, count - 1, axis=1)[:, :count], axis=1)
    each_row = np.arange(len(rows))[:, None]
    leading = leading[each_row, np.argsort(-shares[each_row, leading], axis=1, kind="stable")]
    cells = each_row, leading
    return Causes(
        np.where(shares[cells] > 0, leading, -1), shares[cells], rows[cells], expected[cells]
    )
