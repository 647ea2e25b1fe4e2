import numpy as np
import pytest

from pcaserve.errors import Invalid
from tests.pca.routes import fit_by, in_memory, low_rank, with_spectrum


def count(rows, rule):
    return fit_by(in_memory, rows, rule).projection.n_components


@pytest.mark.parametrize(("fraction", "k"), [(0.1, 1), (0.59, 1), (0.6, 2), (0.9, 3), (0.99, 3)])
def test_a_fraction_must_be_passed_not_just_reached(fraction, k):
    for seed in range(20):
        assert count(with_spectrum(np.sqrt([6, 3, 1]), 30, 5, seed)[0], fraction) == k


@pytest.mark.parametrize(("n", "d", "rank"), [(50, 6, 6), (50, 6, 3), (5, 40, 4)])
def test_a_fraction_just_below_one_keeps_the_rank(fit, n, d, rank):
    assert fit(low_rank(n, d, rank), float(np.nextafter(1, 0))).n_components == rank


@pytest.mark.parametrize("unit", [1e-30, 1e-9, 1, 1e9, 1e30])
@pytest.mark.parametrize("noise", [0, 1e-10, 0.1])
@pytest.mark.parametrize(("n", "d"), [(500, 10), (30, 200)])
def test_mle_finds_the_rank_in_any_unit(fit, unit, noise, n, d):
    assert fit(low_rank(n, d, 3, noise) * unit, "mle").n_components == 3


def test_mle_looks_past_constant_columns(fit):
    rows = np.column_stack([np.ones(500), low_rank(500, 10, 3, noise=0.1)])
    assert fit(rows, "mle").n_components == 3


def test_mle_does_not_split_equal_variances():
    assert count(with_spectrum([5, 5, 5, 1, 1, 1, 1], 200, 7)[0], "mle") == 3
    assert count(with_spectrum([1, 1, 1], 200, 3)[0], "mle") == 1


@pytest.mark.parametrize(
    ("deviations", "k"), [([9, 8, 7, 1, 0.9, 0.8, 0.7], 3), ([9, 1, 1, 1], 1), ([1, 1, 1], 1)]
)
def test_the_elbow_keeps_what_comes_before_the_bend(fit, deviations, k):
    assert fit(with_spectrum(deviations, 60, len(deviations))[0], "elbow").n_components == k


@pytest.mark.parametrize("rule", [1, 0.5, "elbow", "mle", "all"])
def test_every_rule_copes_with_the_least_data(fit, rule):
    assert fit([[1.0], [3.0]], rule).explained_variance == pytest.approx([2])


@pytest.mark.parametrize(("n", "d"), [(4, 9), (9, 4)])
def test_more_components_than_exist_are_refused(n, d):
    with pytest.raises(Invalid, match="allow 1 to 4"):
        count(low_rank(n, d, 3), 5)
