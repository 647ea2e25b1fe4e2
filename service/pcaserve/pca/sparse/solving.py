"""From a sparse problem to its projection, by the solver that its size allows."""

from dataclasses import replace

import numpy as np

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.arrays import Floats
from pcaserve.pca.component_count import count_components
from pcaserve.pca.decomposition import is_resolved, projection_of
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.solvers import eigh, svd
from pcaserve.pca.solvers.problem import Solution
from pcaserve.pca.sparse import lanczos
from pcaserve.pca.sparse.problem import SparseProblem
from pcaserve.pca.sparse.projection import SparseProjection

# An axis's residual over its eigenvalue. The eigenvalue's error goes with the square of it.
_EXACT = 1e-9
# Up to this shorter side, the whole spectrum takes a second or two; up to the next, a minute.
_SMALL_SIDE, _LARGEST_WHOLE_SIDE = 2000, 8000
# Lanczos iteration is the faster for few components of a matrix that is not tiny.
_LANCZOS_SIDE, _LANCZOS_SHARE = 500, 0.1
# 400 MB of components, and five times that for the iteration.
MAX_COMPONENT_CELLS = 50_000_000
# The SVD's factor of 32 MB, and about ten seconds to make it.
_FACTOR_CELLS, _FACTOR_PRODUCTS = 2**22, 2e10
# Products of the rows resolve no variance under this share of the largest.
_RESOLUTION = 1e-13
# The counts that a fraction is tried with on a large matrix.
_TRIED_COUNTS = (32, 128, 400)


def solve(
    problem: SparseProblem, recipe: Recipe, tolerance: float = _EXACT
) -> tuple[SparseProjection, str]:
    """The projection, and the name of the solver that found it."""
    rule, (n, d) = recipe.n_components, problem.shape
    cells = problem.size * d
    allows_svd = cells <= _FACTOR_CELLS and n * cells <= _FACTOR_PRODUCTS
    if recipe.solver == "svd" and not allows_svd:
        raise _too_large("solver=svd", problem, "Use solver=auto.")
    if isinstance(rule, int):
        _check_cells(rule, d)
    if recipe.solver != "svd":
        name, solution = _by_products(problem, recipe, tolerance)
        k = _count(recipe, solution, problem)
        needed = problem.possible_rank if rule == "mle" else k
    if recipe.solver == "svd" or (allows_svd and not is_resolved(problem, solution.shares, needed)):
        name, solution = "svd", svd.solve(problem)
        k = _count(recipe, solution, problem)
    plain = projection_of(problem, solution, k, recipe)
    if name != "svd" and plain.explained_variance_ratio.sum() > 1 - _RESOLUTION:
        plain = replace(plain, noise_variance=0.0)
    return SparseProjection(**vars(plain), crowded=problem.crowded), name


def _count(recipe: Recipe, solution: Solution, problem: SparseProblem) -> int:
    k = count_components(recipe.n_components, solution.shares, problem)
    _check_cells(k, problem.shape[1])
    return k


def _by_products(problem: SparseProblem, recipe: Recipe, tolerance: float) -> tuple[str, Solution]:
    rule, size, found = recipe.n_components, problem.size, None
    if recipe.solver != "eigh" and isinstance(rule, float) and size > _SMALL_SIDE:
        found = _up_to_fraction(problem, rule, recipe)
    elif isinstance(rule, int) and _suits_lanczos(size, rule, recipe):
        found = _lanczos(problem, rule, recipe.seed, tolerance)
    if found:
        return "lanczos", found
    if size > _LARGEST_WHOLE_SIDE:
        asked = "solver=eigh" if recipe.solver == "eigh" else f"n_components={rule}"
        raise _too_large(asked, problem, "Use solver=auto and a count, such as n_components=100.")
    solution = eigh.solve(problem)
    return "eigh", Solution(_without_noise(solution.shares, problem), solution.axes)


def _suits_lanczos(size: int, k: int, recipe: Recipe) -> bool:
    if recipe.solver == "eigh" or lanczos.basis_size(k) >= size:
        return False
    if recipe.solver == "randomized" or size > _LARGEST_WHOLE_SIDE:
        return True
    return size >= _LANCZOS_SIDE and k <= _LANCZOS_SHARE * size


def _up_to_fraction(problem: SparseProblem, fraction: float, recipe: Recipe) -> Solution | None:
    if recipe.most_components:
        return _lanczos(problem, recipe.most_components, recipe.seed, _EXACT)
    for k in _TRIED_COUNTS:
        solution = _lanczos(problem, k, recipe.seed, _EXACT)
        if solution is None or solution.shares.sum() > fraction:
            return solution
        if solution.shares.sum() + (_TRIED_COUNTS[-1] - k) * solution.shares[-1] < fraction:
            break
    return None


def _lanczos(problem: SparseProblem, k: int, seed: int, tolerance: float) -> Solution | None:
    pairs = lanczos.leading_pairs(problem.times, problem.size, k, seed, tolerance)
    if pairs is None:
        return None
    values, vectors = pairs
    return Solution(_without_noise(values, problem), lambda k: problem.axes(vectors[:k]))


def _without_noise(shares: Floats, problem: SparseProblem) -> Floats:
    real = shares > _RESOLUTION * shares[0]
    real[problem.possible_rank :] = False
    return np.where(real, shares, 0.0)


def _check_cells(k: int, d: int) -> None:
    if k * d > MAX_COMPONENT_CELLS:
        raise TooLarge(
            "too_many_columns",
            f"{k:,} components of {d:,} columns are too many to store. "
            f"Ask for at most {MAX_COMPONENT_CELLS // d:,} with n_components.",
        )


def _too_large(asked: str, problem: SparseProblem, remedy: str) -> Invalid:
    n, d = problem.shape
    return Invalid(
        "invalid_option", f"{asked} is out of reach for a sparse matrix of {n:,} × {d:,}. {remedy}"
    )
