"""A kernel fit: one pass for the scale and a sample, and one for the components."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.blocks import cache_height, even_blocks
from pcaserve.pca.decomposition import check_shape, signs_of
from pcaserve.pca.kernel.function import Gaussian, Polynomial
from pcaserve.pca.kernel.preimage import Preimage
from pcaserve.pca.kernel.projection import KernelProjection
from pcaserve.pca.kernel.solving import Solved, solve
from pcaserve.pca.lineage import Notice
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.residual import learning
from pcaserve.pca.residual.learning import ResidualFit
from pcaserve.pca.residual.model import ResidualModel, unchecked
from pcaserve.pca.rows import Rows, RowsInMemory
from pcaserve.pca.solvers.problem import Problem
from pcaserve.pca.sources import within
from pcaserve.pca.summary import summarize

MAX_COLUMNS = 4096
# Up to here an exact fit takes seconds. Past it, time goes with rows × landmarks².
_EXACT_ROWS, _LANDMARKS = 2000, 1000
_DEGREE, _COEF0 = 3, 1.0
_SAMPLE_CELLS = 2**24
# The share of the work that the pass for the components is reported as.
_MAIN_PASS = 0.6
# A row's own rounding comes on top of that of the training rows.
_LEEWAY_ROUNDINGS = 4


@dataclass(frozen=True)
class _Scaled:
    source: Rows
    mean: Floats
    scale: Floats
    progress: Callable[[float], None]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def epsilon(self) -> float:
        return self.source.epsilon

    def blocks(self) -> Iterator[Floats]:
        done = 0
        for block in even_blocks(self.source, cache_height(self.shape[1])):
            yield (block - self.mean) / self.scale
            done += len(block)
            self.progress(done / self.shape[0])


@unchecked
def fit(rows: Rows, recipe: Recipe, progress: Callable[[float], None]) -> ResidualFit:
    """Fit complete rows."""
    n, d = rows.shape
    if d > MAX_COLUMNS:
        raise TooLarge(
            "too_many_columns",
            f"A kernel fit takes up to {MAX_COLUMNS:,} columns, and the table has {d:,}. "
            "Fit a linear model, and then a kernel model on its scores.",
        )
    check_shape(n, d, replace(recipe, n_components="all"))
    columns = Problem(summarize(rows), recipe.standardize)
    summary, scale = columns.summary, columns.scale
    # A polynomial kernel depends on the origin, which only standardizing may move.
    mean = summary.mean if recipe.standardize or recipe.kernel == "rbf" else np.zeros(d)
    recipe = _with_defaults(recipe, columns, mean)
    kernel = _kernel(recipe)
    random = np.random.default_rng(recipe.seed)

    def solve_with_landmarks(rows: Rows, among: Floats, recipe: Recipe) -> Solved:
        return solve(
            rows, kernel, among[random.permutation(len(among))[: recipe.n_landmarks]], recipe
        )

    positions, sample = _draw(rows, recipe.seed)
    scaled = (sample - mean) / scale
    all_scaled = _Scaled(rows, mean, scale, lambda done: progress(done * _MAIN_PASS))
    solved = solve_with_landmarks(all_scaled, scaled, recipe)
    _check_count(solved, recipe, columns.n_varying)

    scores = solved.embedding.scores(scaled)
    signs = np.append(signs_of(scores.T), 1.0)
    embedding = solved.embedding
    projection = KernelProjection(
        mean,
        scale,
        replace(embedding, weights=embedding.weights * signs, offsets=embedding.offsets * signs),
        Preimage.learn(scores * signs[:-1], scaled),
        solved.spectrum,
        solved.total_variance,
        n_samples=n,
        whiten=bool(recipe.whiten),
        column_mean=summary.mean,
        leeway=np.where(summary.constant, _LEEWAY_ROUNDINGS * summary.rounding, np.inf),
    )

    def hold_out(fold: Integers) -> tuple[Floats, Floats]:
        rest = np.delete(scaled, fold, axis=0)
        same_k = replace(recipe, n_components=projection.n_components)
        return solve_with_landmarks(RowsInMemory(rest), rest, same_k).embedding.distances(
            scaled[fold]
        )

    model = ResidualModel(projection)
    if recipe.detector != "none":
        model = learning.with_held_out_limits(
            model,
            sample,
            hold_out,
            recipe,
            lambda done: progress(_MAIN_PASS + done * (1 - _MAIN_PASS)),
        )
    solver = "eigh" if recipe.n_landmarks == n else "nystroem"
    warnings = _about_strength(model, projection)
    return learning.finish(model, recipe, sample, positions, solver, summary.constant, warnings)


@unchecked
def calibrate(model: ResidualModel, rows: Rows, recipe: Recipe) -> ResidualModel:
    assert isinstance(model.projection, KernelProjection)
    _check_left_over(
        model.projection.n_components, recipe, int(np.isinf(model.projection.leeway).sum())
    )
    return learning.with_limits_from(model, _draw(rows, recipe.seed)[1], recipe)


def _with_defaults(recipe: Recipe, columns: Problem, mean: Floats) -> Recipe:
    """The default γ gives a typical row a squared length of 1: 1 / d for standardized rows."""
    summary = columns.summary
    n = summary.n_rows
    off_centre = (summary.mean - mean) / columns.scale
    mean_square = columns.total_variance * (n - 1) / n + float(off_centre @ off_centre)
    recipe = replace(
        recipe,
        gamma=recipe.gamma or 1 / mean_square,
        n_landmarks=min(recipe.n_landmarks or (n if n <= _EXACT_ROWS else _LANDMARKS), n),
    )
    if recipe.kernel == "rbf":
        return recipe
    coef0 = _COEF0 if recipe.coef0 is None else recipe.coef0
    return replace(recipe, degree=recipe.degree or _DEGREE, coef0=coef0)


def _kernel(recipe: Recipe) -> Gaussian | Polynomial:
    assert recipe.gamma
    if recipe.degree is None or recipe.coef0 is None:
        return Gaussian(recipe.gamma)
    return Polynomial(recipe.gamma, recipe.degree, recipe.coef0)


def _draw(rows: Rows, seed: int) -> tuple[Integers, Floats]:
    """A bounded sample of the rows, in order, with their positions."""
    n, d = rows.shape
    positions = learning.sample_positions(n, seed, _SAMPLE_CELLS // d)
    taken, start = [], 0
    for block in rows.blocks():
        taken.append(block[within(positions, start, len(block))])
        start += len(block)
    return positions, np.concatenate(taken)


def _check_count(solved: Solved, recipe: Recipe, n_varying: int) -> None:
    rule, variances = recipe.n_components, solved.embedding.explained_variance
    k, share = len(variances), variances.sum() / solved.total_variance
    if isinstance(rule, int) and k < rule:
        raise Invalid(
            "invalid_option",
            f"n_components is {rule}, but with this kernel and {recipe.n_landmarks:,} landmarks "
            f"the rows vary in only {k:,} directions.",
        )
    if isinstance(rule, float) and not recipe.most_components and share < rule:
        raise Invalid(
            "invalid_option",
            f"n_components is {rule}, but {recipe.n_landmarks:,} landmarks span only {share:.1%} "
            "of the variance in feature space. Give a count, lower gamma or raise n_landmarks.",
        )
    _check_left_over(k, recipe, n_varying)


def _check_left_over(k: int, recipe: Recipe, n_varying: int) -> None:
    """A polynomial's feature space has one direction for each monomial; an rbf's has no end."""
    if recipe.degree:
        monomials = comb(n_varying + recipe.degree - 1, recipe.degree)
        if recipe.coef0:
            monomials = comb(n_varying + recipe.degree, recipe.degree) - 1
        learning.check_left_over(k, monomials, recipe)


def _about_strength(model: ResidualModel, projection: KernelProjection) -> tuple[Notice, ...]:
    """An rbf error levels off, so a limit can be out of every row's reach."""
    embedding = projection.embedding
    if not model.tails or not isinstance(embedding.kernel, Gaussian):
        return ()
    farthest = 1 + embedding.offsets[-1] - embedding.offsets[:-1] @ embedding.offsets[:-1]
    if model.limits()["reconstruction_error"] < 0.9 * farthest:
        return ()
    detail = (
        "Some normal rows are as far from the others as this kernel can tell, so hardly any row "
        "will be flagged. Lower gamma, or fit on more rows and without gross ones."
    )
    return (Notice("weak_detector", detail),)
