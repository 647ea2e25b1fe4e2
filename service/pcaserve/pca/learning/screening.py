"""Fitting one regime to its ordinary rows, without the gross ones."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.gaussian import DENSE_COLUMNS, Gaussian
from pcaserve.pca.learning.cells import redraw, robust_units
from pcaserve.pca.learning.estimation import Estimate, estimate, full_distance

# With fewer rows there is no bulk to tell a gross row from.
_LEAST_SCREENED_ROWS = 12
_ROUNDS = 4
_IMPUTATIONS = 3
# A power law through these quantiles is carried on to the rate at which a value counts as gross.
_BULK, _SHOULDER, _GROSS_RATE = 0.5, 0.8, 1e-5
# The power of a squared Student's t with under 3 degrees of freedom. Anything heavier is dirt.
_HEAVIEST_POWER = 0.75
# A heavy tail is unbroken but for its last few values, so a jump by this factor ends it.
_JUMP = 2.0
_CORE_SHARE, _CONCENTRATIONS = 0.6, 12


@dataclass(frozen=True)
class Screened:
    members: Integers  # the sample's rows that were kept
    points: Floats  # those rows as they were fitted: dithered, with gaps drawn
    gaussian: Gaussian
    held_out: Floats  # their distances


def screen(
    members: Integers, rows: Floats, points: Floats, epsilon: float, robust: bool
) -> Screened:
    """Start from the rows with no gross cell, then fit and drop gross distances until stable."""
    keep = np.ones(len(rows), dtype=bool)
    screens = len(rows) >= _LEAST_SCREENED_ROWS
    if screens:
        z = robust_units(np.where(np.isnan(rows), np.nan, points))
        plain = ordinary(np.square(z, out=z).max(axis=1))
        keep = plain & ordinary(z.sum(axis=1))
        if robust:
            keep &= _core(points, keep, epsilon)
    for attempt in range(_ROUNDS):
        kept = rows if keep.all() else rows[keep]
        fit, fitted = _fit_with_gaps(kept, points if keep.all() else points[keep], epsilon)
        distances = np.empty(len(rows))
        distances[keep] = fit.held_out(kept)
        distances[~keep] = full_distance(fit.gaussian, rows[~keep])
        again = plain & ordinary(distances, distances[keep]) if screens else keep
        if attempt == _ROUNDS - 1 or (again == keep).all():
            break
        keep = again
    return Screened(members[keep], fitted, fit.gaussian, distances[keep])


def ordinary(values: Floats, reference: Floats | None = None) -> Flags:
    """Which squared distances belong with the bulk, however heavy its tail.

    The bulk is that of `reference`, the values of rows already trusted, where there are such.
    """
    trusted = np.sort(values if reference is None else reference)
    bulk, shoulder = (trusted[int(share * len(trusted))] for share in (_BULK, _SHOULDER))
    if not bulk > 0:
        return np.ones(len(values), dtype=bool)
    power = min(np.log(shoulder / bulk) / np.log((1 - _BULK) / (1 - _SHOULDER)), _HEAVIEST_POWER)
    fence = shoulder * max(((1 - _SHOULDER) / _GROSS_RATE) ** power, _JUMP)
    upper = np.sort(values[values >= shoulder])
    jumps = np.flatnonzero(upper[1:] > _JUMP * upper[:-1])
    return values <= (min(fence, upper[jumps[0]]) if len(jumps) else fence)


def _fit_with_gaps(rows: Floats, points: Floats, epsilon: float) -> tuple[Estimate, Floats]:
    """Stochastic EM: fit, draw the gaps from the fit, and fit again."""
    fit, gaps = estimate(points, epsilon), np.isnan(rows)
    if gaps.any():
        random, observed = np.random.default_rng(0), np.where(gaps, np.nan, points)
        for _ in range(_IMPUTATIONS):
            points = redraw(fit.gaussian, observed, random)
            fit = estimate(points, epsilon)
    return fit, points


def _core(points: Floats, keep: Flags, epsilon: float) -> Flags:
    """The tightest majority of the rows, by Rousseeuw and Van Driessen's concentration steps."""
    size = int(_CORE_SHARE * len(points))
    for _ in range(_CONCENTRATIONS if points.shape[1] <= DENSE_COLUMNS else 2):
        distances = estimate(points[keep], epsilon).gaussian.distance(points)
        core = distances <= np.partition(distances, size)[size]
        if (core == keep).all():
            break
        keep = core
    return keep
