"""Dirt too mild to stand out by its distance, which shows in one cell or in its timing."""

import numpy as np

from pcaserve.pca.arrays import Flags, Floats
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.detection.tail import chi_square
from pcaserve.pca.learning.fences import brief, with_incidents
from pcaserve.pca.learning.surveys import quantiles

# Fewer rows do not show what is usual in a column.
_LEAST_ROWS = 100
_DEVIATIONS_IN_MAD = 1.4826
# A live sensor changes in this share of the rows. With most of them at rest this long, the plant
# or its historian has stopped.
_LIVELY_SHARE, _FROZEN_ROWS = 0.6, 10
# Excursions are sought in the means of at most this many blocks, of at least this many rows.
_BLOCKS, _BLOCK_ROWS = 256, 5
# In deviations of those means: an excursion's height, and the edges to which it is followed.
_EXCURSION, _EXCURSION_EDGE = 4.0, 2.0
# It also lies this many of the column's own deviations out, and a step this many times the usual
# one leads in or out. A slow sensor that wanders off has no such step.
_LEAST_SHIFT, _ABRUPT = 2.5, 5.0
# Normal rows hold a cell as far as a spike at this rate. Spikes matter from this share of the rows.
_SPIKE_RATE, _LEAST_SPIKE_SHARE, _LEAST_SPIKES = 1e-3, 0.006, 3
# A heavy tail leads up to its far cells. From this many deviations to the fence lie 0.7% of normal
# cells, and 4% of log-normal ones or Student's t with 3 degrees of freedom.
_FLANK, _LIGHT_FLANK_SHARE = 2.7, 0.02
# Rows are light-tailed if their worst cell, at this upper share, is within this factor of normal.
_SHOULDER, _LIGHT_ROWS = 0.1, 1.4


def frozen(rows: Floats) -> Flags:
    """The rows of long stretches in which most sensors hold their last value."""
    same = rows[1:] == rows[:-1]
    held = np.zeros(len(rows), dtype=bool)
    if np.count_nonzero(same) >= _FROZEN_ROWS:
        lively = same.mean(axis=0) <= 1 - _LIVELY_SHARE
        observed = np.count_nonzero(lively & ~np.isnan(rows[1:] + rows[:-1]), axis=1)
        held[1:] = 2 * np.count_nonzero(same & lively, axis=1) > observed
    return held & ~brief(held, _FROZEN_ROWS - 1)


def excursions(z: Floats) -> Flags:
    """The stretches in which a column stepped away, once only, and came back. z is robust units."""
    n, height = len(z), max(len(z) // _BLOCKS, _BLOCK_ROWS)
    found = np.zeros(n, dtype=bool)
    if n < _LEAST_ROWS:
        return found
    means = np.ones(height) @ z[: n - n % height].reshape(n // height, height, -1) / height
    away = abs(means - quantiles(means, 0.5))
    usual = _DEVIATIONS_IN_MAD * quantiles(away, 0.5)
    far, raised = away > _EXCURSION * usual, away > _EXCURSION_EDGE * usual
    for column in np.flatnonzero((far[1:] & far[:-1]).any(axis=0)):
        line, lasting = means[:, column], far[:, column] & ~brief(far[:, column], 1)
        blocks = np.flatnonzero(with_incidents(lasting, raised[:, column]))
        first, last = max(blocks[0] - 1, 0), blocks[-1] + 1
        if last - first > len(blocks) + 1 or last == len(line):
            continue  # it came again, or live rows will start in it
        steps = abs(line[2:] - line[:-2])  # a step inside a block is spread over two
        sharpest = steps[max(first - 1, 0) : last + 1].max()
        stretch, sizes = slice(first * height, (last + 1) * height), abs(z[:, column])
        shift = np.median(sizes[(first + 1) * height : last * height])
        if sharpest > _ABRUPT * _DEVIATIONS_IN_MAD * np.median(
            steps
        ) and shift > _LEAST_SHIFT * _DEVIATIONS_IN_MAD * np.median(sizes):
            found[stretch] = True
    return found


def spikes(gaussian: Gaussian, rows: Floats, distances: Floats, fine: Flags) -> Flags:
    """The rows with one cell far from what the others predict, where tails are otherwise light.

    Such a cell is lost in a distance over many columns, yet a few of them set the limit.
    """
    n, none = len(rows), np.zeros(len(rows), dtype=bool)
    if n < max(_LEAST_ROWS, 2 * len(fine)) or not fine.any():
        return none
    fence = chi_square(1.0, _SPIKE_RATE / fine.sum())
    least = max(_LEAST_SPIKE_SHARE * n, _LEAST_SPIKES)
    top = n - int(_SHOULDER * n) // 2
    farthest = rows[np.argpartition(distances, top)[top:]]
    if np.count_nonzero(gaussian.surprises(farthest)[0].max(axis=1) > fence) < least:
        return none
    errors = (rows - gaussian.surprises(rows)[1])[:, fine]
    errors = abs(errors - quantiles(errors, 0.5))
    squares = np.nan_to_num((errors / _DEVIATIONS_IN_MAD / quantiles(errors, 0.5)) ** 2)
    light = ((squares > _FLANK**2) & (squares < fence)).mean(axis=0) < _LIGHT_FLANK_SHARE
    worst = squares[:, light].max(axis=1, initial=0)
    usual = chi_square(1.0, _SHOULDER / max(light.sum(), 1))
    if 2 * light.sum() <= len(light) or np.quantile(worst, 1 - _SHOULDER) > _LIGHT_ROWS * usual:
        return none
    return np.asarray(worst > fence)
