"""From a sample of history to its baseline: regimes, each without its gross rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import Baseline, Regime
from pcaserve.pca.detection.gaussian import has_gaps
from pcaserve.pca.detection.tail import REFERENCE_RATE
from pcaserve.pca.learning.cells import (
    borrow,
    departure_sizes,
    dither,
    error_codes,
    flicker_sizes,
    pick,
    step_sizes,
)
from pcaserve.pca.learning.regimes import current_stretch, find_regimes
from pcaserve.pca.learning.screening import Screened, screen
from pcaserve.pca.sample import Sample


@dataclass(frozen=True)
class History:
    sample: Sample
    rows: Floats  # the sample's, with error codes as gaps
    coded: Flags  # where those were
    regimes: list[Screened]
    baseline: Baseline

    @cached_property
    def normal(self) -> Integers:
        """The rows that some regime was fitted to, in order."""
        return np.sort(np.concatenate([regime.members for regime in self.regimes]))

    @cached_property
    def suspects(self) -> Integers:
        """The rows that were set aside or hold an error code, and that the baseline would flag."""
        doubtful = np.ones(len(self.rows), dtype=bool)
        doubtful[self.normal] = False
        candidates = np.flatnonzero(doubtful | self.coded.any(axis=1))
        if not len(candidates):
            return candidates
        return candidates[
            ~(self.baseline.match(self.sample.rows[candidates], REFERENCE_RATE).score <= 1)
        ]

    def fill(self, rows: Floats) -> Floats:
        """Fill the gaps of training rows. A gross cell cannot drive a gap out of its range."""
        if not has_gaps(rows):
            return rows
        filled = self.baseline.match(rows, REFERENCE_RATE).filled
        low, high = self.extremes
        return np.where(np.isnan(rows), np.fmin(np.fmax(filled, low), high), rows)

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        return np.fmin.reduce(self.rows), np.fmax.reduce(self.rows)


def study(sample: Sample, robust: bool = False) -> History:
    coded = error_codes(sample.rows)
    rows = np.where(coded, np.nan, sample.rows) if coded.any() else sample.rows
    usable = np.flatnonzero(~np.isnan(rows).all(axis=1)) if has_gaps(rows) else np.arange(len(rows))
    if len(usable) < 2:
        raise Invalid("too_few_rows", "At least 2 rows must hold values. Send more rows.")
    present = pick(rows, usable)
    filled = borrow(present)
    overall = step_sizes(present)
    groups = find_regimes(present, dither(filled, overall), robust)
    # A column that is constant in one regime still steps as it does in the others.
    shared = step_sizes(present[np.concatenate(groups)]) if len(groups) > 1 else 0.0

    def fit(group: Integers, spared: Flags) -> Screened:
        own = pick(present, group)
        steps = overall if own is present else step_sizes(own)
        steps = np.max([steps, flicker_sizes(own, steps), departure_sizes(own)], axis=0)
        points = dither(pick(filled, group), np.where(steps > 0, steps, shared))
        return screen(usable[group], own, points, sample.epsilon, robust, spared)

    regimes = [fit(group, np.zeros(len(group), dtype=bool)) for group in groups]
    if not robust and not regimes[0].is_steady:
        # The plant keeps finding new states, so one broad regime serves better than many tight.
        main = np.searchsorted(usable, regimes[0].members)
        regimes = [fit(np.arange(len(present)), current_stretch(main, len(present)))]
    baseline = Baseline(tuple(Regime(each.gaussian, each.tail) for each in regimes))
    return History(sample, rows, coded, regimes, baseline)
