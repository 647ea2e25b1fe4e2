"""From rows or their summary to a projection, by the fastest route that keeps enough digits."""

from dataclasses import dataclass

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.component_count import count_components
from pcaserve.pca.projection import Projection
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import Rows
from pcaserve.pca.solvers import eigh, randomized, svd
from pcaserve.pca.solvers.problem import Problem, Solution
from pcaserve.pca.summarizing import summarize
from pcaserve.pca.summary import Summary, check_size, merge

# The covariance route's eigenvalues are off by about epsilon times the largest. One that is this
# share of the largest still has ten digits.
_SMALLEST_TRUSTED = 1e-5
# Loadings this close count as equally large, so that rounding does not decide a sign.
_SIGN_TIE = 1e-9
# The rounding of a huge constant, such as 1e20, must not excuse errors in the other columns: it
# counts up to this share of their deviation.
_JITTER = 1e-6


@dataclass(frozen=True)
class Decomposition:
    projection: Projection
    summary: Summary
    solver: str  # the one that gave the result, which need not be the one asked for
    needs_factor: bool = False  # the summary was a scatter with too few digits for this recipe


def decompose(rows: Rows, recipe: Recipe, prior: Summary | None = None) -> Decomposition:
    """Fit complete rows, together with those behind `prior`. May read the rows more than once."""
    n, d = rows.shape
    n += prior.n_rows if prior else 0
    check_size(n, d)
    check_shape(n, d, recipe)
    summary = None
    if recipe.solver != "svd":
        summary = summarize(rows)
        if found := _by_covariance(merge(prior, summary) if prior else summary, recipe):
            return found
    if summary is None or not summary.is_factor:
        summary = summarize(rows, precise=True)
    return _by_svd(merge(prior.factored(), summary) if prior else summary, recipe)


def decompose_summary(summary: Summary, recipe: Recipe) -> Decomposition:
    """Fit a summary whose rows are out of reach.

    Where the result says `needs_factor`, directions under about 1e-7 of the columns' deviations
    were taken as empty; merging summaries made with `precise` gives them back.
    """
    check_size(summary.n_rows, len(summary.origin))
    check_shape(summary.n_rows, len(summary.origin), recipe)
    found = _by_covariance(summary, recipe) if recipe.solver != "svd" else None
    return found or _by_svd(summary, recipe)


def check_shape(n: int, d: int, recipe: Recipe) -> None:
    if n < 2:
        raise Invalid("too_few_rows", f"A fit needs at least 2 rows, and got {n}. Send more.")
    k = recipe.n_components
    if isinstance(k, int) and not 1 <= k <= min(n, d):
        raise Invalid(
            "invalid_option",
            f"n_components is {k}, but {n:,} rows of {d:,} columns allow 1 to {min(n, d):,}.",
        )


def _by_covariance(summary: Summary, recipe: Recipe) -> Decomposition | None:
    """None where the result would need digits that squaring the rows has lost."""
    problem, rule = Problem(summary, recipe.standardize), recipe.n_components
    name, solution = "randomized", None
    if isinstance(rule, int) and recipe.solver != "eigh":
        solution = randomized.solve(problem, rule, recipe.seed, asked=recipe.solver != "auto")
    if solution is None:
        name, solution = "eigh", eigh.solve(problem)
    k = count_components(rule, solution.shares, problem)
    # Minka's rule takes the logarithm of every eigenvalue, kept or not.
    if not is_resolved(problem, solution.shares, problem.possible_rank if rule == "mle" else k):
        return None
    return Decomposition(projection_of(problem, solution, k, recipe), summary, name)


def is_resolved(problem: Problem, shares: Floats, k: int) -> bool:
    """Whether the first k eigenvalues, and the sum of the rest, stand well clear of all error."""
    rounding = problem.rounding_shares.max()
    n_rest = min(problem.n_axes, problem.n_varying) - k
    return bool(
        shares[k - 1] > max(_SMALLEST_TRUSTED * shares[0], rounding)
        and (n_rest == 0 or 1 - shares[:k].sum() > max(_SMALLEST_TRUSTED, n_rest * rounding))
    )


def _by_svd(summary: Summary, recipe: Recipe) -> Decomposition:
    problem = Problem(summary, recipe.standardize)
    solution = svd.solve(problem)
    k = count_components(recipe.n_components, solution.shares, problem)
    projection = projection_of(problem, solution, k, recipe)
    return Decomposition(projection, summary, "svd", needs_factor=not summary.is_factor)


def projection_of(problem: Problem, solution: Solution, k: int, recipe: Recipe) -> Projection:
    summary, shares, total = problem.summary, solution.shares, problem.total_variance
    dropped = shares[k:].sum() if len(shares) == problem.n_axes else 1 - shares.sum()
    if k >= problem.possible_rank:
        dropped = 0.0
    rounding = summary.rounding / problem.scale
    rounding[summary.constant] = rounding[summary.constant].clip(max=_JITTER * total**0.5)
    axes = solution.axes(k)
    return Projection(
        mean=summary.mean,
        scale=problem.scale,
        components=np.ascontiguousarray(axes * signs_of(axes)[:, None]),
        explained_variance=shares[:k] * total,
        explained_variance_ratio=shares[:k].copy(),
        singular_values=np.sqrt(shares[:k] * total * (summary.count - 1)),
        noise_variance=float(dropped * total / max(problem.n_axes - k, 1)),
        spectrum=shares * total,
        total_variance=total,
        n_samples=summary.n_rows,
        whiten=recipe.whiten,
        rounding=rounding,
    )


def signs_of(axes: Floats) -> Floats:
    """For each axis, the sign of the first of its largest loadings."""
    sizes = abs(axes)
    deciding = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - _SIGN_TIE), axis=1)
    return np.asarray(np.sign(axes[np.arange(len(axes)), deciding]))
