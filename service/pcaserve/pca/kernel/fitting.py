"""A kernel fit: one pass for the scale and a sample, and one for the components."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.blocks import cache_height, even_blocks
from pcaserve.pca.decomposition import check_shape, signs_of
from pcaserve.pca.kernel.defaults import with_defaults
from pcaserve.pca.kernel.notices import about_strength
from pcaserve.pca.kernel.preimage import Preimage
from pcaserve.pca.kernel.projection import Embedding, KernelProjection
from pcaserve.pca.kernel.solving import Solved, solve
from pcaserve.pca.limits import check_left_over
from pcaserve.pca.overflow import unchecked
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.residual import learning
from pcaserve.pca.residual.learning import ResidualFit
from pcaserve.pca.residual.model import ResidualModel
from pcaserve.pca.rows import Progress, Rows, RowsInMemory
from pcaserve.pca.solvers.problem import Problem
from pcaserve.pca.sources import within
from pcaserve.pca.summarizing import summarize

MAX_COLUMNS = 4096
_SAMPLE_CELLS = 2**24
# A row's own rounding comes on top of that of the training rows.
_LEEWAY_ROUNDINGS = 4


@dataclass(frozen=True)
class _Scaled:
    source: Rows
    mean: Floats
    scale: Floats
    progress: Progress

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
            self.progress(learning.COMPONENTS_SHARE * done / self.shape[0])


@unchecked
def fit(rows: Rows, recipe: Recipe, names: Sequence[str], progress: Progress) -> ResidualFit:
    """Fit complete rows. `names` label the columns in warnings."""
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
    positions, sample = _draw(rows, recipe.seed)
    scaled = (sample - mean) / scale
    recipe = with_defaults(recipe, scaled, n)

    solved = solve(_Scaled(rows, mean, scale, progress), scaled, recipe)
    _check_count(solved, recipe, columns.n_varying)
    embedding, scores = _with_signs(solved.embedding, scaled)
    projection = KernelProjection(
        mean,
        scale,
        embedding,
        Preimage.learn(scores, scaled),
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
        return solve(RowsInMemory(rest), rest, same_k).embedding.distances(scaled[fold])

    model = learning.with_held_out_limits(projection, sample, hold_out, recipe, progress)
    solver = "eigh" if recipe.n_landmarks == n else "nystroem"
    warnings = tuple(about_strength(model, embedding, sample, summary.deviation, names))
    return learning.finish(model, recipe, sample, positions, solver, summary.constant, warnings)


@unchecked
def calibrate(model: ResidualModel, rows: Rows, recipe: Recipe) -> ResidualModel:
    assert isinstance(model.projection, KernelProjection)
    _check_left_over(
        model.projection.n_components, recipe, int(np.isinf(model.projection.leeway).sum())
    )
    return learning.with_limits_from(model, _draw(rows, recipe.seed)[1], recipe)


def _with_signs(embedding: Embedding, sample: Floats) -> tuple[Embedding, Floats]:
    """Turn each component so that its largest score is positive. Gives the scores too."""
    scores = embedding.scores(sample)
    signs = np.append(signs_of(scores.T), 1.0)
    turned = replace(
        embedding, weights=embedding.weights * signs, offsets=embedding.offsets * signs
    )
    return turned, scores * signs[:-1]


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
        check_left_over(k, monomials, recipe)
