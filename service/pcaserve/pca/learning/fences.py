"""Telling gross values from the tail of normal ones, however heavy that tail is."""

from collections.abc import Callable

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.tail import chi_square

# Two quantiles that show how fast the tail grows. The lower pair bears 40% of dirt, but is noisier.
UPPER_BULK, LOWER_BULK = (0.5, 0.8), (0.3, 0.6)
# A power law through them is carried on to this rate, past which a value is gross.
_GROSS_RATE = 1e-5
# The power of a squared Student's t with 2 degrees of freedom. Anything heavier is dirt.
_HEAVIEST_POWER = 1.0
# Over √n, about one and a half standard errors of the measured power.
_POWER_MARGIN = 3.0
# Under that law, the log of the ratio between the i-th largest value and the next is exponential
# with mean power / i. A jump of this many means, and by at least this factor, ends the tail.
_JUMP_MEANS, _LEAST_JUMP = 12.0, 1.4
# The bulk of a few columns suggests a far heavier tail than they have. So among the last few values
# a shorter jump counts too, by the power that the tail itself shows, if it is by this factor.
_LONE_VALUES, _LEAP_MEANS, _LEAST_LEAP = 4, 7.0, 6.0
# So does a crowd of values of which the law explains only this share (Benjamini and Hochberg).
_CHANCE_SHARE, _LEAST_CROWD = 0.15, 5
# One cell 5.5 deviations out is never gross: discrete data has such jumps by nature.
_LEAST_EXCESS = 30.0
# Rows next to a gross one belong to its incident while they stay this far above the bulk.
_INCIDENT = 1.25
# The margin allows for the median's noise, and for rows that are not independent.
_TYPICAL_RATE, _TYPICAL_MARGIN = 1e-4, 1.25
# Novel rows are this many times farther held out than the median row is, and than they are once
# fitted, for this many rows on end.
_NOVELTY, _LASTING_ROWS = 2.0, 5


def ordinary(
    values: Floats, trusted: Flags | None = None, bulk: tuple[float, float] = UPPER_BULK
) -> Flags:
    """Which of these squared distances, in time order, belong with the bulk of the trusted ones."""
    reference = np.sort(values if trusted is None else values[trusted])
    middle, shoulder = (reference[int(share * len(reference))] for share in bulk)
    measured = _HEAVIEST_POWER
    if middle > 0:
        measured = np.log(shoulder / middle) / np.log((1 - bulk[0]) / (1 - bulk[1]))
        measured *= 1 + _POWER_MARGIN / len(reference) ** 0.5
    power = min(measured, _HEAVIEST_POWER)
    least = shoulder + _LEAST_EXCESS
    fence = max(shoulder * ((1 - bulk[1]) / _GROSS_RATE) ** power, least)

    upper = np.sort(values[values >= shoulder])
    above = np.arange(len(upper) - 1, 0, -1)
    after_jump = upper[:-1] * np.maximum(np.exp(_JUMP_MEANS * power / above), _LEAST_JUMP)
    after_jump = np.minimum(after_jump, _after_leap(upper))
    crowded = shoulder * ((1 - bulk[1]) * len(values) / (_CHANCE_SHARE * above)) ** measured
    crowded[above < _LEAST_CROWD] = np.inf
    ends = np.flatnonzero(upper[1:] > np.maximum(np.minimum(after_jump, crowded), least))
    gross = ~(values <= (min(fence, upper[ends[0]]) if len(ends) else fence))
    return ~with_incidents(gross, gross | (values > _INCIDENT * shoulder))


def _after_leap(upper: Floats) -> Floats:
    """For each of these ascending values but the last, the most that the next may be."""
    allowed, known = np.full(len(upper) - 1, np.inf), len(upper) - 1 - _LONE_VALUES
    if known >= _LONE_VALUES and upper[0] > 0:
        # Hill's estimate, with the values in doubt censored.
        power = np.log(np.minimum(upper, upper[known]) / upper[0]).sum() / known
        leaps = np.exp(_LEAP_MEANS * power / np.arange(_LONE_VALUES, 0, -1))
        allowed[known:] = upper[known:-1] * np.maximum(leaps, _LEAST_LEAP)
    return allowed


def typical(values: Floats, trusted: Flags, degrees: int) -> Flags:
    """The stricter test of `robust`: which squared distances a normal distribution would give."""
    dimensions = float(max(degrees, 1))
    reach = chi_square(dimensions, _TYPICAL_RATE) / chi_square(dimensions, 0.5)
    fence = max(_TYPICAL_MARGIN * reach * float(np.median(values[trusted])), dimensions)
    return values <= fence


def novel(held_out: Floats, fitted: Callable[[Integers], Floats]) -> Flags:
    """The lasting stretches that only a fit that has seen them finds ordinary.

    The plant did something there that it did nowhere else. Left in, they would set the limit.
    `fitted` gives some rows' distances under the fit to all rows.
    """
    raised = _NOVELTY * np.median(held_out)
    high = np.flatnonzero(held_out > raised + _LEAST_EXCESS)
    strange = np.zeros(len(held_out), dtype=bool)
    strange[high] = held_out[high] > _NOVELTY * fitted(high)
    strange &= ~brief(strange, _LASTING_ROWS - 1)
    return with_incidents(strange, held_out > raised)


def brief(flags: Flags, longest: int) -> Flags:
    """The flags in runs of at most this length."""
    run = np.cumsum(~flags)
    return flags & (np.bincount(run, weights=flags)[run] <= longest)


def with_incidents(gross: Flags, raised: Flags) -> Flags:
    """Widen each run of gross rows to the whole run of raised rows: its onset and its recovery."""
    lasting = gross[1:] & gross[:-1]
    if not lasting.any():
        return gross
    run = np.cumsum(~raised)
    return gross | (raised & np.isin(run, run[1:][lasting]))
