"""The fit pipeline: exact components from all rows, and a detector from a sample of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Integers
from pcaserve.pca.decomposition import Decomposition, decompose, decompose_summary
from pcaserve.pca.learning import notices
from pcaserve.pca.learning.detectors import learn_detector, reset_limits
from pcaserve.pca.learning.history import History, study
from pcaserve.pca.learning.suspects import find_suspects
from pcaserve.pca.lineage import PREVIEW_ROWS, PREVIEW_SCORES, Findings, Fitted, Lineage, Notice
from pcaserve.pca.model import Model
from pcaserve.pca.overflow import unchecked
from pcaserve.pca.parallel import in_pieces
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import Progress, Rows
from pcaserve.pca.sample import Sample, merge_samples
from pcaserve.pca.sources import Census, Mended, Tapped
from pcaserve.pca.summarizing import HasGaps
from pcaserve.pca.summary import Summary, check_size

_LISTED_SUSPECTS = 1000
# The share of the work that the first pass over the rows is reported as.
_FIRST_PASS = 0.7
_NO_ROWS = np.empty(0, dtype=np.int64)


def fit(rows: Rows, recipe: Recipe, names: Sequence[str], progress: Progress) -> Fitted:
    """`names` label the columns in warnings."""
    return _fit(rows, recipe, names, progress, Lineage())


def update(
    model: Model,
    lineage: Lineage,
    rows: Rows,
    recipe: Recipe,
    names: Sequence[str],
    progress: Progress,
    forget: float = 1.0,
) -> Fitted:
    """Fit the rows behind `lineage`, their weight multiplied by `forget`, together with these."""
    if lineage.summary is None or lineage.sample is None or recipe.robust:
        raise Invalid(
            "cannot_update",
            "This version was fitted with robust=true or keeps no summary of its rows, so it "
            "cannot be updated. Fit a new version on all the rows.",
        )
    if not 0 < forget <= 1:
        raise Invalid("invalid_option", f"forget is {forget}. It must be above 0 and at most 1.")
    _check_width(model, rows)
    summary, sample = lineage.summary.faded(forget), lineage.sample.faded(forget)
    return _fit(rows, recipe, names, progress, replace(lineage, summary=summary, sample=sample))


@unchecked
def fit_summary(summary: Summary, sample: Sample, recipe: Recipe, names: Sequence[str]) -> Fitted:
    """Fit complete rows that are out of reach, such as a cluster's merged partitions.

    `summary` is that of all rows, and `sample` holds those at `choose_runs(n, capacity(d))`, as on
    one machine. Only sampled rows can be listed as suspect.
    """
    if recipe.robust:
        raise Invalid("invalid_option", "robust=true needs the rows, and not only their summary.")
    history = None if recipe.detector == "none" else study(sample)
    suspects = sample.positions[history.suspects] if history else _NO_ROWS
    return _assemble(decompose_summary(summary, recipe), sample, history, suspects, recipe, names)


@unchecked
def calibrate(
    model: Model,
    lineage: Lineage,
    rows: Rows,
    recipe: Recipe,
    names: Sequence[str],
    progress: Progress,
) -> Fitted:
    """The same projection, with limits from later normal rows."""
    _check_width(model, rows)
    if recipe.detector == "none":
        raise Invalid(
            "invalid_option", "With detector=none there are no limits to set. Name a detector."
        )
    tapped = Tapped(rows, lambda done: progress(done * _FIRST_PASS))
    census = Census.of(tapped)
    sample = tapped.sample()
    if not (found := reset_limits(model, sample, recipe)):
        history = study(census.covering(sample, names), recipe.robust)
        found = learn_detector(history, model.projection, None, recipe), history
    detector, history = found
    model = Model(model.projection, detector)
    suspects = find_suspects(rows, history, None, robust=False)
    if not len(lineage.preview):
        lineage = _with_preview(lineage, model, sample)
    constant = lineage.summary.constant if lineage.summary else census.low == census.high
    warnings = notices.about_detector(model, history, len(suspects), recipe, names)
    progress(1.0)
    return Fitted(model, lineage, _findings("", constant, census.missing, suspects, warnings))


@unchecked  # gross cells may overflow on their way to being set aside
def _fit(
    rows: Rows, recipe: Recipe, names: Sequence[str], progress: Progress, prior: Lineage
) -> Fitted:
    check_size(*rows.shape)
    tapped = Tapped(rows, lambda done: progress(done * _FIRST_PASS))
    decomposition = census = history = None
    if not recipe.robust:
        with suppress(HasGaps):
            decomposition = decompose(tapped, recipe, prior.summary)
    if decomposition is None:
        census = Census.of(tapped)
    sample = merge_samples(prior.sample, tapped.sample()) if prior.sample else tapped.sample()
    suspects = _NO_ROWS
    if census or recipe.detector != "none":
        history = study(census.covering(sample, names) if census else sample, recipe.robust)
        summary = decomposition.summary if decomposition else None
        suspects = find_suspects(rows, history, summary, recipe.robust)
        progress((1 + _FIRST_PASS) / 2)
    if decomposition is None:
        assert history
        mended = Mended(rows, suspects if recipe.robust else _NO_ROWS, history.fill)
        decomposition = decompose(mended, recipe, prior.summary)

    fitted = _assemble(decomposition, sample, history, suspects, recipe, names)
    missing = census.missing if census else 0
    has_gaps, warnings = prior.has_gaps or missing > 0, fitted.findings.warnings
    if prior.summary and has_gaps:
        warnings += (notices.APPROXIMATE_UPDATE,)
    progress(1.0)
    return Fitted(
        fitted.model,
        replace(fitted.lineage, has_gaps=has_gaps),
        replace(fitted.findings, missing_cells=missing, warnings=warnings),
    )


def _assemble(
    decomposition: Decomposition,
    sample: Sample,
    history: History | None,
    suspects: Integers,
    recipe: Recipe,
    names: Sequence[str],
) -> Fitted:
    projection, summary = decomposition.projection, decomposition.summary
    model, warnings = Model(projection), tuple[Notice, ...]()
    if history and recipe.detector != "none":
        model = Model(projection, learn_detector(history, projection, summary, recipe))
        warnings = notices.about_detector(model, history, len(suspects), recipe, names)
    lineage = _with_preview(Lineage() if recipe.robust else Lineage(summary, sample), model, sample)
    findings = _findings(decomposition.solver, summary.constant, 0, suspects, warnings)
    return Fitted(model, lineage, findings)


def _with_preview(lineage: Lineage, model: Model, sample: Sample) -> Lineage:
    step = (len(sample.rows) - 1) // PREVIEW_ROWS + 1
    projection = model.projection
    if projection.whiten == "zca":
        projection = replace(projection, whiten=True)
    count = min(projection.n_components, PREVIEW_SCORES)
    rows = model.fill(sample.rows[::step])
    scores = np.concatenate(list(in_pieces(lambda at: projection.project(rows[at], count), rows)))
    shown = np.isfinite(scores).all(axis=1)
    return replace(lineage, preview=scores[shown], preview_rows=sample.positions[::step][shown])


def _findings(
    solver: str, constant: Flags, missing: int, suspects: Integers, warnings: tuple[Notice, ...]
) -> Findings:
    columns, listed = np.flatnonzero(constant).tolist(), suspects[:_LISTED_SUSPECTS].tolist()
    return Findings(solver, tuple(columns), missing, tuple(listed), len(suspects), warnings)


def _check_width(model: Model, rows: Rows) -> None:
    if rows.shape[1] != model.n_features:
        raise Invalid(
            "wrong_width",
            f"The rows have {rows.shape[1]} columns, but the model has {model.n_features}.",
        )
