"""Made-up sensor data, and short ways to fit and score it."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca import fitting
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.results import Question
from pcaserve.pca.rows import FLOAT64_EPSILON, RowsInMemory

A = np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]])
NOISE = 0.3


def plant(n, d=12, seed=0, memory=0.0):
    """Sensors near 50 that follow three hidden causes. Seeds give other rows of the same plant."""
    mixing = np.random.default_rng(d).standard_normal((3, d))
    random = np.random.default_rng([seed, d])
    hidden = random.standard_normal((n, 3))
    for row in range(1, n if memory else 0):
        hidden[row] = memory * hidden[row - 1] + (1 - memory**2) ** 0.5 * hidden[row]
    return 50 + hidden @ mixing + NOISE * random.standard_normal((n, d))


def changed(rows, where, value):
    rows = rows.copy()
    rows[where] = value
    return rows


def biased(rows, column=2, size=8 * NOISE):
    return changed(rows, np.s_[:, column], rows[:, column] + size)


def with_gaps(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


@dataclass
class InBlocks:
    values: np.ndarray
    height: int
    epsilon: float = FLOAT64_EPSILON

    @property
    def shape(self):
        return self.values.shape

    def blocks(self):
        for start in range(0, len(self.values), self.height):
            block = self.values[start : start + self.height]
            block.flags.writeable = False
            yield block


def arguments(rows, **options):
    source = rows if isinstance(rows, InBlocks) else RowsInMemory(np.array(rows, dtype=float))
    return source, Recipe(**options), [f"c{i}" for i in range(source.shape[1])], lambda done: None


def fit(rows, **options):
    return fitting.fit(*arguments(rows, **options))


def update(fitted, rows, forget=1.0, **options):
    return fitting.update(fitted.model, fitted.lineage, *arguments(rows, **options), forget)


def calibrate(fitted, rows, **options):
    return fitting.calibrate(fitted.model, fitted.lineage, *arguments(rows, **options))


def score(fitted, rows, *include, rate=None):
    question = Question(frozenset(include), rate)
    return fitted.model.score(np.array(rows, dtype=float), question)[0]


def flagged(fitted, rows, rate=None):
    return score(fitted, rows, rate=rate)["anomaly"].mean()


def codes(fitted):
    return {notice.code for notice in fitted.findings.warnings}
