"""A sparse fit: components from all rows, and limits from fits that leave some out."""

from dataclasses import replace

import numpy as np

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.decomposition import check_shape
from pcaserve.pca.limits import check_left_over
from pcaserve.pca.lineage import Notice
from pcaserve.pca.overflow import unchecked
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.residual import learning
from pcaserve.pca.residual.learning import ResidualFit
from pcaserve.pca.residual.model import ResidualModel
from pcaserve.pca.rows import Progress
from pcaserve.pca.sparse.problem import SparseProblem
from pcaserve.pca.sparse.projection import Sparse
from pcaserve.pca.sparse.solving import solve

# Axes this rough leave a row's error within a small part of its spread, in a fraction of the time.
_FOLD_TOLERANCE = 0.05
# A column with fewer values than this has no deviation worth dividing by.
_RARE_VALUES = 5


@unchecked
def fit(rows: Sparse, epsilon: float, recipe: Recipe, progress: Progress) -> ResidualFit:
    """Fit a canonical CSR array of finite values, which arrived with rounding `epsilon`."""
    n, d = rows.shape
    check_shape(n, d, recipe)
    problem = SparseProblem(rows, recipe, epsilon)
    constant = problem.summary.constant
    projection, solver = solve(problem, recipe)
    check_left_over(projection.n_components, problem.n_varying, recipe)
    del problem
    progress(learning.COMPONENTS_SHARE)

    def hold_out(fold: Integers) -> tuple[Floats, Floats]:
        rest = rows[np.delete(np.arange(n), fold)]
        k = min(projection.n_components, rest.shape[0])
        same_k = replace(recipe, n_components=k, solver="auto")
        fitted, _ = solve(SparseProblem(rest, recipe, epsilon), same_k, _FOLD_TOLERANCE)
        return fitted.distances(rows[fold])

    model = learning.with_held_out_limits(projection, rows, hold_out, recipe, progress)
    warnings = _about_scale(rows, recipe)
    return learning.finish(model, recipe, rows, np.arange(n), solver, constant, warnings)


@unchecked
def calibrate(model: ResidualModel, rows: Sparse, recipe: Recipe) -> ResidualModel:
    check_left_over(model.projection.n_components, model.n_features, recipe)
    sample = rows[learning.sample_positions(rows.shape[0], recipe.seed)]
    return learning.with_limits_from(model, sample, recipe)


def _about_scale(rows: Sparse, recipe: Recipe) -> tuple[Notice, ...]:
    counts = np.bincount(rows.indices)
    rare = np.count_nonzero((counts > 0) & (counts < min(_RARE_VALUES, rows.shape[0] / 2)))
    if not (recipe.standardize and rare):
        return ()
    detail = (
        f"{rare:,} columns have fewer than {_RARE_VALUES} values, and standardizing gives each as "
        "much weight as a full one. For counts or TF-IDF, fit with standardize=false."
    )
    return (Notice("rare_columns", detail),)
