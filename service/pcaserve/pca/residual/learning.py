"""The steps of a kernel or sparse fit that follow its components: limits, warnings, a preview."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.kernel.projection import KernelProjection
from pcaserve.pca.limits import about_row_count, tails_of
from pcaserve.pca.lineage import PREVIEW_ROWS, PREVIEW_SCORES, Findings, Lineage, Notice
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.residual.model import Matrix, ResidualModel, Tails
from pcaserve.pca.rows import Progress
from pcaserve.pca.sparse.projection import SparseProjection

# The share of a fit that its components are reported as. The limits are the rest.
COMPONENTS_SHARE = 0.7
# These put a 1% limit within about a tenth of its rate.
HELD_OUT_ROWS = 8192
# Runs of neighbours are dealt to the folds in turn. Single rows would leave a near copy of each
# held-out row of a time series in the fit; whole fifths would cut pieces out of sorted data.
_FOLDS, _RUNS = 5, 50


@dataclass(frozen=True)
class ResidualFit:
    model: ResidualModel
    lineage: Lineage
    findings: Findings
    recipe: Recipe  # with the choices that were left to the fit


def sample_positions(n: int, seed: int, most: int = HELD_OUT_ROWS) -> Integers:
    return np.sort(np.random.default_rng(seed).choice(n, min(n, most, HELD_OUT_ROWS), False))


def with_held_out_limits(
    projection: KernelProjection | SparseProjection,
    rows: Matrix,
    hold_out: Callable[[Integers], tuple[Floats, Floats]],
    recipe: Recipe,
    progress: Progress,
) -> ResidualModel:
    """`hold_out` fits the rows without a fold, and gives the fold's errors and T² from it."""
    model, n = ResidualModel(projection), rows.shape[0]
    if recipe.detector == "none":
        return model
    runs = np.array_split(np.arange(n), _RUNS)
    found: list[tuple[Floats, Floats]] = []
    for first in range(min(_FOLDS, n)):
        fold = np.concatenate(runs[first::_FOLDS])
        try:
            found.append(hold_out(fold[sample_positions(len(fold), recipe.seed)]))
        except Invalid as error:
            if error.code not in ("too_few_rows", "no_variance"):
                raise
            found.append(projection.distances(rows[fold]))  # the rest has no components
        done = sum(len(errors) for errors, _ in found) / min(n, HELD_OUT_ROWS)
        progress(COMPONENTS_SHARE + (1 - COMPONENTS_SHARE) * min(done, 1.0))
        if done >= 1:
            break
    errors, t2 = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return _with_limits(model, errors, t2, recipe)


def with_limits_from(model: ResidualModel, rows: Matrix, recipe: Recipe) -> ResidualModel:
    """The model with limits from normal rows that it has never seen."""
    if rows.shape[0] < 2:
        raise Invalid("too_few_rows", "Limits need at least 2 rows. Send a few hundred.")
    return _with_limits(model, *model.projection.distances(rows), recipe)


def finish(
    model: ResidualModel,
    recipe: Recipe,
    rows: Matrix,
    positions: Integers,
    solver: str,
    constant: Flags,
    warnings: tuple[Notice, ...],
) -> ResidualFit:
    """`rows` are the training rows at `positions`."""
    projection = model.projection
    rule, k = recipe.n_components, projection.n_components
    if isinstance(rule, float) and (share := projection.explained_variance_ratio.sum()) < rule:
        detail = (
            f"By default at most {k} components are kept, and they hold {share:.1%} of the "
            "variance. Give n_components for more or fewer."
        )
        warnings += (Notice("components_capped", detail),)
        recipe = replace(recipe, n_components=k)
    shown = np.linspace(0, len(positions) - 1, min(len(positions), PREVIEW_ROWS)).astype(np.int64)
    unrotated = replace(projection, whiten=bool(projection.whiten))
    preview = unrotated.project(rows[shown], min(k, PREVIEW_SCORES))
    lineage = Lineage(preview=preview, preview_rows=positions[shown])
    return ResidualFit(model, lineage, findings(model, solver, constant, warnings), recipe)


def findings(
    model: ResidualModel, solver: str, constant: Flags, warnings: tuple[Notice, ...]
) -> Findings:
    if model.tails:
        warnings += about_row_count(model.tails.error.count, model.tails.false_alarm_rate)
    return Findings(solver, tuple(np.flatnonzero(constant).tolist()), 0, (), 0, warnings)


def _with_limits(model: ResidualModel, errors: Floats, t2: Floats, recipe: Recipe) -> ResidualModel:
    return replace(model, tails=Tails(recipe.false_alarm_rate, *tails_of(errors, t2)))
