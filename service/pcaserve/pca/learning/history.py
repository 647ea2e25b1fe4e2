"""From a sample of history to its baseline: regimes, each without its gross rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.detection.baseline import Baseline, Regime
from pcaserve.pca.detection.gaussian import has_gaps
from pcaserve.pca.detection.tail import REFERENCE_RATE
from pcaserve.pca.learning.blemishes import frozen
from pcaserve.pca.learning.gaps import error_codes
from pcaserve.pca.learning.regimes import learn_regimes
from pcaserve.pca.learning.screening import Screened
from pcaserve.pca.learning.surveys import pick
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
        """The rows that were set aside or hold an error code, if frozen or flagged."""
        doubtful = np.ones(len(self.rows), dtype=bool)
        doubtful[self.normal] = False
        candidates = np.flatnonzero(doubtful | self.coded.any(axis=1))
        if not len(candidates):
            return candidates
        passes = self.baseline.match(self.sample.rows[candidates], REFERENCE_RATE).score <= 1
        return candidates[~passes | frozen(self.rows)[candidates]]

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
    found = learn_regimes(pick(rows, usable), sample.epsilon, robust)
    regimes = [replace(each, members=usable[each.members]) for each in found]
    baseline = Baseline(tuple(Regime(each.gaussian, each.tail) for each in regimes))
    return History(sample, rows, coded, regimes, baseline)
