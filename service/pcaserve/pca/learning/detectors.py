"""Putting a detector together from a studied history, and setting an old one's limits afresh."""

from dataclasses import replace

import numpy as np

from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.baseline import Baseline, Regime
from pcaserve.pca.detection.detector import Detector
from pcaserve.pca.detection.tail import REFERENCE_RATE, Tail
from pcaserve.pca.learning.dynamics import learn_series, reset_series
from pcaserve.pca.learning.fences import ordinary
from pcaserve.pca.learning.gaps import error_codes, gap_factor
from pcaserve.pca.learning.history import History
from pcaserve.pca.learning.residuals import held_out_distances
from pcaserve.pca.learning.screening import Screened
from pcaserve.pca.limits import check_left_over, tails_of
from pcaserve.pca.model import Model
from pcaserve.pca.projection import Projection
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.sample import Sample
from pcaserve.pca.summary import Summary

# A regime with fewer of the later rows than this keeps its limit.
_LEAST_CALIBRATION_ROWS = 30


def learn_detector(
    history: History, projection: Projection, summary: Summary | None, recipe: Recipe
) -> Detector:
    """`summary` is that of the projection's rows, or None if the history's are not among them."""
    series = learn_series(history) if recipe.temporal else None
    return replace(_static_detector(history, projection, summary, recipe), series=series)


def reset_limits(model: Model, sample: Sample, recipe: Recipe) -> tuple[Detector, History] | None:
    """The model's detector with limits from these rows, which it has never seen.

    None where limits are not enough: there is no such detector, or a constant column now varies.
    """
    old = model.detector
    if old is None or model.temporal != recipe.temporal:
        return None
    coded = error_codes(sample.rows)
    rows = np.where(coded, np.nan, sample.rows)
    match = old.baseline.match(rows, REFERENCE_RATE)
    usable = ~match.certain & np.isfinite(match.score)
    moved = match.certain & ~np.isnan(rows).all(axis=1)
    if usable.sum() < 2 or moved.mean() > recipe.false_alarm_rate:
        return None
    usable[usable] = ordinary(match.score[usable] * old.baseline.regimes[0].limit(REFERENCE_RATE))
    counts = np.bincount(match.regime[usable], minlength=len(old.baseline.regimes))
    regimes, screened = list(old.baseline.regimes), []
    for index in np.flatnonzero(counts >= min(_LEAST_CALIBRATION_ROWS, counts.max())):
        regime, members = regimes[index], np.flatnonzero(usable & (match.regime == index))
        distances = match.score[members] * regime.limit(REFERENCE_RATE)
        regimes[index] = Regime(regime.gaussian, Tail.of(distances))
        screened.append(
            Screened(
                members,
                match.filled[members],
                regime.gaussian,
                distances,
                np.ones(len(members), dtype=bool),
            )
        )
    history = History(sample, rows, coded, screened, Baseline(tuple(regimes)))
    series = reset_series(old.series, history) if old.series else None
    detector = _static_detector(history, model.projection, None, recipe)
    return replace(detector, series=series), history


def _static_detector(
    history: History, projection: Projection, summary: Summary | None, recipe: Recipe
) -> Detector:
    n_varying = projection.n_features - (int(summary.constant.sum()) if summary else 0)
    check_left_over(projection.n_components, n_varying, recipe, other="weighted")
    rows, filled = history.rows, history.fill(history.rows)
    if summary:
        regimes = [regime.members[regime.counted] for regime in history.regimes]
        members, error, t2 = held_out_distances(
            projection, summary, recipe.standardize, filled, regimes
        )
    else:
        members = history.normal
        error, t2 = projection.distances(filled[members])
    if filled is not rows:
        share = history.baseline.regimes[0].gaussian.limit_share

        def measure(some: Floats) -> Floats:
            errors, _ = projection.distances(history.fill(some))
            return errors / share(np.isnan(some), REFERENCE_RATE)

        held = rows[members]
        error = (
            error * gap_factor(measure, held, measure(held)) / share(np.isnan(held), REFERENCE_RATE)
        )
    weighted, rate = recipe.detector == "weighted", recipe.false_alarm_rate
    return Detector(weighted, rate, *tails_of(error, t2), history.baseline, None)
