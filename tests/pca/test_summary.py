import tracemalloc
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.decomposition import decompose, decompose_summary
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON, RowsInMemory
from pcaserve.pca.summarizing import HasGaps, summarize
from pcaserve.pca.summary import merge
from tests.pca.routes import SOLVERS, RowsInPieces, low_rank, with_spectrum

both_forms = pytest.mark.parametrize("precise", [False, True])


@dataclass
class RepeatedBlock:
    block: np.ndarray
    times: int
    epsilon: float = FLOAT64_EPSILON

    @property
    def shape(self):
        return len(self.block) * self.times, self.block.shape[1]

    def blocks(self):
        return (self.block for _ in range(self.times))


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@both_forms
@pytest.mark.parametrize(("n", "d"), [(50_000, 7), (700, 150), (30, 40)])
def test_block_heights_do_not_change_a_bit(precise, n, d):
    values = low_rank(n, d, 3, noise=1) + 100
    whole, pieces = (summarize(rows(values), precise) for rows in (RowsInMemory, RowsInPieces))
    assert_array_equal(whole.spread, pieces.spread)
    assert_allclose(whole.scatter(), np.cov(values.T) * (n - 1), rtol=0, atol=1e-12 * n)


@both_forms
def test_untypical_first_rows_cost_no_digits(precise):
    values = np.random.default_rng(0).standard_normal((100_000, 64))
    values[:400] += 1e3
    squares = summarize(RowsInMemory(values), precise).squares
    assert_allclose(squares, [column.var() * len(column) for column in values.T], rtol=2e-14)


@pytest.mark.parametrize("seed", range(20))
def test_any_split_in_any_form_merges_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(8, 200), rng.integers(2, 30)
    steps = rng.integers(-1000, 1000, (n, d)).astype(float)
    parts = np.split(steps + 1e13, np.unique(rng.integers(1, n, 6)))
    summaries = [summarize(RowsInMemory(part), precise=rng.random() < 0.5) for part in parts]
    whole = reduce(merge, rng.permutation(summaries))
    assert (whole.n_rows, whole.count) == (n, n)
    assert_allclose(whole.mean, steps.mean(axis=0) + 1e13, rtol=3e-16)
    for form in (whole, whole.factored()):
        assert_allclose(form.scatter() / (n - 1), np.cov(steps.T), rtol=0, atol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("n", "d"), [(90, 5), (6, 20)])
def test_forgetting_is_a_fit_with_weighted_rows(solver, n, d):
    old, new = low_rank(n, d, 3, noise=0.5), low_rank(n, d, 3, noise=0.5, seed=1) + 2
    recipe = Recipe(3, standardize=False, solver=solver)
    prior = decompose(RowsInMemory(old), recipe).summary.faded(0.37)
    model = decompose(RowsInMemory(new), recipe, prior).projection
    rows, weights = np.vstack([old, new]), np.repeat([0.37, 1], n)
    covariance = np.cov(rows.T, aweights=weights, ddof=0) * weights.sum() / (weights.sum() - 1)
    assert model.n_samples == 2 * n
    assert_allclose(model.mean, np.average(rows, axis=0, weights=weights))
    assert_allclose(model.explained_variance, np.linalg.eigvalsh(covariance)[::-1][:3])


def test_rounding_does_not_pile_up_over_many_blocks():
    rows = RepeatedBlock(low_rank(10_000, 16, 5), times=600)
    values = np.linalg.svdvals(summarize(rows, precise=True).spread)
    assert values[5] < 6 * FLOAT64_EPSILON * np.linalg.norm(values)


def test_forgetting_all_but_one_row_is_refused():
    values = low_rank(50, 4, 4)
    with pytest.raises(Invalid, match="forget less"):
        decompose(RowsInMemory(values[:1]), Recipe(), summarize(RowsInMemory(values)).faded(1e-9))


def test_an_update_may_need_more_digits_than_the_fit_before_it():
    old, new = low_rank(100, 3, 3), with_spectrum([1e7], 100, 3)[0]
    recipe = Recipe(3, standardize=False)
    first = decompose(RowsInMemory(old), recipe)
    second = decompose(RowsInMemory(new), recipe, first.summary)
    rows = np.vstack([old, new])
    assert (first.solver, second.solver) == ("eigh", "svd")
    expected = np.linalg.svdvals(rows - rows.mean(axis=0))
    assert_allclose(second.projection.singular_values, expected, rtol=1e-8)


def test_a_scatter_says_when_it_has_too_few_digits():
    summary = summarize(RowsInMemory(with_spectrum([1, 0.5, 1e-9], 100, 3)[0]))
    assert not decompose_summary(summary, Recipe(1)).needs_factor
    found = decompose_summary(summary, Recipe(3))
    assert found.needs_factor
    assert found.projection.rank == 2


@both_forms
@pytest.mark.parametrize("n", [4, 30_000])
@pytest.mark.parametrize("row", [0, -1])
def test_gaps_are_reported(precise, n, row):
    values = low_rank(n, 3, 3)
    values[row, 1] = np.nan
    with pytest.raises(HasGaps):
        summarize(RowsInMemory(values), precise)


def test_parts_that_overflow_only_together_are_refused():
    low, high = (summarize(RowsInMemory(np.full((5, 1), value))) for value in (-1e308, 1e308))
    with pytest.raises(Invalid, match="Column 1 varies too much"):
        merge(low, high)


@pytest.mark.parametrize("solver", ["auto", "svd"])
def test_memory_does_not_grow_with_the_rows(solver):
    rows = RepeatedBlock(low_rank(1000, 20, 20), times=300)  # 48 MB
    assert peak_bytes(lambda: decompose(rows, Recipe(solver=solver))) < 8e6


@pytest.mark.parametrize("solver", SOLVERS)
def test_wide_rows_need_no_square_matrix(solver):
    rows = RowsInMemory(low_rank(20, 50_000, 3, noise=0.1))

    def fit_and_score():
        decompose(rows, Recipe(3, solver=solver)).projection.log_likelihood(rows.values[:1])

    assert peak_bytes(fit_and_score) < 6 * rows.values.nbytes


def test_a_shape_too_large_to_summarize_is_refused_before_it_is_read():
    with pytest.raises(TooLarge, match="10,000 columns, or at most 2,000 rows"):
        decompose(RepeatedBlock(np.zeros((1, 50_000)), times=10**9), Recipe())
