"""What a fit tells its user about the history, and about what the detector cannot do."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcaserve.errors import listing
from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.baseline import LEAST_DISTANCE
from pcaserve.pca.detection.tail import REFERENCE_RATE, chi_square
from pcaserve.pca.learning.history import History
from pcaserve.pca.learning.screening import Screened
from pcaserve.pca.learning.surveys import quantiles, survey
from pcaserve.pca.limits import about_row_count
from pcaserve.pca.lineage import Notice
from pcaserve.pca.model import Model
from pcaserve.pca.recipe import Recipe

# A detector is weak where a fault must be this many times larger than on well-behaved data.
_WEAK_OVERALL, _WEAK_COLUMN = 4.0, 8.0
# With this many rows for each column, fitted and held-out rows should be about as far.
_ROWS_PER_COLUMN = 4
_DEVIATIONS_IN_IQR = 1.349
_NOTABLE_CAUTION = 1.25
# A column that rose, or fell, this many times and never went back is no sensor in time order.
_ONE_WAY_STEPS = 20

APPROXIMATE_UPDATE = Notice(
    "approximate_update",
    "Some rows had gaps, and each upload's gaps were filled from the model of its time, so the "
    "components are close to those of one fit on all rows, but not equal.",
)


def about_detector(
    model: Model, history: History, n_suspects: int, recipe: Recipe, names: Sequence[str]
) -> tuple[Notice, ...]:
    return (
        *_about_history(history, n_suspects, recipe, names),
        *_about_evidence(model, history, recipe),
        *_about_strength(model, history, names),
    )


def _about_history(
    history: History, n_suspects: int, recipe: Recipe, names: Sequence[str]
) -> Iterator[Notice]:
    if n_suspects:
        effect = (
            "Neither the detector nor the components learned from them."
            if recipe.robust
            else "The detector did not learn from them. A fit's components include them unless "
            "robust=true."
        )
        yield Notice(
            "suspect_rows", f"{n_suspects:,} rows are far from all the others, or frozen. {effect}"
        )
    if history.coded.any():
        columns = listing(
            names[index] for index in np.flatnonzero(history.coded.any(axis=0)).tolist()
        )
        codes = listing(f"{code:.8g}" for code in np.unique(history.sample.rows[history.coded]))
        yield Notice(
            "error_codes",
            f"Column {columns} holds {codes}, which looks like an error code. The detector took "
            "it as a gap. Name it in missing_values to keep it out of the components too.",
        )
    seen = survey(history.rows)
    rises, falls = (seen[1:] > seen[:-1]).sum(axis=0), (seen[1:] < seen[:-1]).sum(axis=0)
    if len(one_way := np.flatnonzero((rises * falls == 0) & (rises + falls >= _ONE_WAY_STEPS))):
        yield Notice(
            "one_way_column",
            f"Column {listing(names[int(at)] for at in one_way)} moves in one direction only. If "
            "it is a counter or a clock, exclude it, or later rows will be flagged. If the rows "
            "are sorted by it, temporal=true needs them in time order.",
        )
    if not (main := history.regimes[0]).is_steady:
        yield Notice(
            "unsteady_history",
            f"In {1 - main.counted.mean():.0%} of the rows the process does something that it does "
            "nowhere else. The limit leaves them out, so expect flags whenever it does something "
            "new again. temporal=true follows such a process better.",
        )
    if len(history.regimes) > 1:
        positions, total = history.sample.positions, len(history.rows)
        states = ", ".join(
            f"{len(each.members) / total:.0%} from row {positions[each.members[0]] + 1:,}"
            for each in history.regimes
        )
        yield Notice(
            "operating_states",
            f"The rows hold {len(history.regimes)} operating states ({states}). A row that suits "
            "any of them is normal. If one is a fault or a shutdown, fit again without its rows.",
        )


def _about_evidence(model: Model, history: History, recipe: Recipe) -> Iterator[Notice]:
    count = min(len(each.members) for each in history.regimes)
    yield from about_row_count(count, recipe.false_alarm_rate)
    if (raised := history.regimes[0].caution) > _NOTABLE_CAUTION:
        yield Notice(
            "short_history",
            "The process moves so slowly that these rows cannot show its range. The limit was "
            f"raised {raised:.1f} times to allow for that, which hides small faults and may still "
            "not be enough. Fit on a longer stretch of time.",
        )
    if model.detector and model.detector.series and not any(model.detector.series.dynamics):
        yield Notice(
            "no_dynamics",
            "Too few normal rows follow each other to learn how one leads to the next, so rows "
            "are judged alone and then averaged. Send a longer series, in time order.",
        )


def _about_strength(model: Model, history: History, names: Sequence[str]) -> Iterator[Notice]:
    assert model.detector
    remedy = "Fit on a steadier stretch of history, or exclude the columns that jump."
    regimes = [each for each in history.regimes if each.gaussian.n_varying]
    if not regimes:
        return
    inflation = max(_inflation(model, each) for each in regimes)
    if inflation > _WEAK_OVERALL:
        yield Notice(
            "weak_detector",
            f"Normal rows differ so much that a fault must be about {inflation:.0f} times larger "
            f"than usual to be flagged. {remedy}",
        )
    elif len(blind := np.flatnonzero(_column_inflation(model, regimes[0]) > _WEAK_COLUMN)):
        columns = listing(names[int(at)] for at in blind)
        yield Notice(
            "weak_detector",
            f"Only a very large fault will be flagged in column {columns}, whose range in "
            f"training is far wider than its usual variation. {remedy}",
        )


def _inflation(model: Model, regime: Screened) -> float:
    """The limit over the median, against the same for normal data, as a ratio of lengths."""
    assert model.detector
    gaussian, (n, d) = regime.gaussian, regime.points.shape
    if model.detector.weighted:
        tail, degrees, middle = regime.tail, float(gaussian.n_varying), regime.tail.median
        if n >= _ROWS_PER_COLUMN * d:  # every fold may be unlike the rest, and the median with them
            middle = float(np.median(gaussian.distance(survey(regime.points))))
    else:
        tail, degrees, middle = model.detector.error, 1.0, model.detector.error.median
    floor = LEAST_DISTANCE if model.detector.weighted else model.projection.round_off
    usual = chi_square(degrees, REFERENCE_RATE) / chi_square(degrees, 0.5)
    return float(np.sqrt(tail.limit(REFERENCE_RATE) / max(middle, floor) / usual))


def _column_inflation(model: Model, regime: Screened) -> Floats:
    """The bias in each column that raises a flag, against the same for independent normal data."""
    assert model.detector
    gaussian, (low, high) = regime.gaussian, quantiles(regime.points, 0.25, 0.75)
    if model.detector.weighted:
        bias = gaussian.lone_deviation() * regime.tail.limit(REFERENCE_RATE) ** 0.5
    else:
        bias = model.projection.scale * model.detector.error.limit(REFERENCE_RATE) ** 0.5
    spread = (high - low) / _DEVIATIONS_IN_IQR
    usual = spread * chi_square(float(gaussian.n_varying), REFERENCE_RATE) ** 0.5
    inflation: Floats = bias / np.where(gaussian.varies & (usual > 0), usual, np.inf)
    return inflation
