"""Small inputs with known answers, on which a plain implementation goes wrong."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcaserve.errors import Invalid
from tests.pca.routes import low_rank, with_spectrum

# Variances 200/3 and 50/3, along (0.6, 0.8) and (0.8, −0.6).
CROSS = np.array([[6.0, 8], [-6, -8], [-4, 3], [4, -3]])
AXES = [[0.6, 0.8], [0.8, -0.6]]


def repeated(rows, times=5):
    return np.tile(rows, (times, 1))


def thin_cross(thickness):
    return CROSS * [[1], [1], [thickness], [thickness]]


@pytest.mark.parametrize(
    "rows",
    [repeated(CROSS) + 1.7e9, repeated(CROSS) - 1e14, (repeated(CROSS) + 1e4).astype(np.float32)],
)
def test_an_offset_costs_no_digits(fit, rows):
    model = fit(rows, 2)
    assert_allclose(model.explained_variance, [1000 / 19, 250 / 19], rtol=1e-13)
    assert_allclose(model.components, AXES, atol=1e-13)


def test_a_small_spread_on_a_huge_offset_is_not_constant(fit):
    rows = 1.7e12 + np.resize([100.0, -100.0], (300_000, 1))
    assert_allclose(fit(rows, 1, standardize=True).scale, [100], rtol=1e-12)


@pytest.mark.parametrize("times", [5, 5000])
def test_a_faint_direction_survives_whitening(fit, times):
    rows, n = repeated(thin_cross(1e-8), times), 4 * times
    model = fit(rows, 2, whiten=True)
    assert_allclose(model.explained_variance[1], 50e-16 * times / (n - 1), rtol=1e-6)
    assert_allclose(abs(model.project(rows)).max(axis=0), np.sqrt(2 * (n - 1) / n), rtol=1e-6)


@pytest.mark.parametrize("faint", [1e-2, 1e-3, 1e-4, 1e-5, 1e-6])
@pytest.mark.parametrize(("n", "d"), [(200, 6), (5, 30)])
def test_faint_variances_keep_their_digits_whether_kept_or_dropped(fit, faint, n, d):
    rows, _ = with_spectrum([1, 0.5, faint], n, d)
    assert_allclose(fit(rows, 3).explained_variance, [1, 0.25, faint**2], rtol=1e-9)
    assert_allclose(fit(rows, 2).noise_variance, faint**2 / (min(n, d) - 2), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("n", "d"), [(300, 5), (8, 400)])
def test_a_direction_without_variance_whitens_to_zero(fit, dtype, offset, standardize, n, d):
    rows = (low_rank(n, d, 2) + offset).astype(dtype)
    model = fit(rows, 4, standardize, whiten=True)
    scores = model.project(rows.astype(float))
    assert model.rank == 2
    assert_array_equal(scores[:, 2:], 0)
    assert_allclose(scores[:, :2].std(axis=0, ddof=1), 1, rtol=1e-8)


def test_a_coarse_column_does_not_hide_a_fine_one(fit):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((500, 2)) * [1e3, 1e-5] + [1.7e12, 0]
    assert_allclose(fit(rows, 2).explained_variance[1], rows[:, 1].var(ddof=1), rtol=0.02)


@pytest.mark.parametrize("unit", [1e-120, 1e-20, 1e20, 1e140])
@pytest.mark.parametrize("times", [1, 5])
def test_whitening_does_not_depend_on_the_unit(fit, unit, times):
    rows = repeated(CROSS, times) * unit
    assert_allclose(fit(rows, 2, whiten=True).project(rows).std(axis=0, ddof=1), 1, rtol=1e-12)


@pytest.mark.parametrize("unit", [1e160, 2e307, 1e-150, 1e-200])
@pytest.mark.parametrize("times", [1, 5])
def test_variances_outside_float64_are_refused(fit, unit, times):
    with pytest.raises(Invalid, match="Column 2 varies too"):
        fit(repeated(CROSS, times) * [1, unit], 1, standardize=True)


@pytest.mark.parametrize("whiten", [False, True, "zca"])
def test_whitening_does_not_change_the_log_likelihood(fit, whiten):
    assert_allclose(fit(CROSS, 1, whiten=whiten).log_likelihood(CROSS)[0], -6.0944349637)


def test_log_likelihood_with_faint_noise(fit):
    rows = thin_cross(1e-9)
    assert_allclose(fit(rows, 1).log_likelihood(rows)[0], 14.6288308732, rtol=1e-7)


def test_log_likelihood_where_signal_and_noise_are_equal(fit):
    rows = np.vstack([np.eye(3), -np.eye(3)])
    assert_allclose(fit(rows, 1).log_likelihood(rows)[0], -2.6323795018)


def test_wide_log_likelihood_spreads_the_noise_over_every_direction(fit):
    rows, axes = with_spectrum([3, 2, 1], 4, 12)
    model = fit(rows, 2)
    covariance = (axes[:2].T * [8.9, 3.9]) @ axes[:2] + 0.1 * np.eye(12)
    squares = np.vecdot(rows, np.linalg.solve(covariance, rows.T).T)
    expected = -(squares + np.linalg.slogdet(2 * np.pi * covariance).logabsdet) / 2
    assert_allclose(model.noise_variance, 1 / 2)
    assert_allclose(model.covariance(), covariance, atol=1e-12)
    assert_allclose(model.log_likelihood(rows), expected)


@pytest.mark.parametrize(("n", "d", "k"), [(4, 12, 3), (4, 12, 4), (50, 5, 3), (50, 5, 5)])
def test_there_is_no_density_without_variance_in_every_direction(fit, n, d, k):
    rows = low_rank(n, d, 3)
    with pytest.raises(Invalid, match="no log-likelihood"):
        fit(rows, k).log_likelihood(rows)


def test_signs_do_not_depend_on_row_order(fit):
    for rows in permutations([[1, 9], [2, 7], [4, 8], [7, 3], [9, 1]]):
        assert_array_equal(np.sign(fit(rows, 2, standardize=True).components), [[1, -1], [1, 1]])


@pytest.mark.parametrize(
    "rows", [[[1.0, 2.0]], np.full((3, 2), 0.1), np.full((999, 3), 0.1), [[0.3], [0.1 + 0.2]]]
)
def test_one_row_or_only_constant_columns_are_refused(fit, rows):
    with pytest.raises(Invalid, match=r"at least 2 rows|Every column is constant"):
        fit(rows, 1, standardize=True)


@pytest.mark.parametrize("value", [0.0, 0.1, 1.7e18, 1e300])
@pytest.mark.parametrize("jitter", [False, True])
def test_a_constant_column_is_centred_and_otherwise_ignored(fit, value, jitter):
    column = np.full(20, value)
    if jitter and 0 < value < 1e100:
        column[::3] = np.nextafter(value, np.inf)
    model = fit(np.column_stack([column, repeated(CROSS)]), 2, standardize=True)
    without = fit(repeated(CROSS), 2, standardize=True)
    assert_allclose(model.mean, [value, 0, 0], rtol=1e-15, atol=1e-15)
    assert_allclose(model.scale, [1, *without.scale])
    assert_allclose(model.components, np.insert(without.components, 0, 0, axis=1), atol=1e-14)
    assert_allclose(model.explained_variance, without.explained_variance)
    assert model.error_limit(0.0, 2.0) < 1e-10


@pytest.mark.parametrize("times", [1, 20_000])
def test_the_error_of_a_far_row_does_not_cancel(fit, times):
    errors, _ = fit(CROSS, 1).distances(repeated([[6e8 - 0.8, 8e8 + 0.6]], times))
    assert_allclose(errors, 1, rtol=1e-5)  # the row itself is only good to 1e-7


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize(("n", "d", "rank"), [(400, 8, 3), (400, 2, 1), (400, 6, 6), (9, 200, 3)])
def test_rows_in_the_plane_stay_below_round_off(fit, dtype, offset, n, d, rank):
    signal = low_rank(n + 500, d, rank)
    signal[-100:] *= 1e4
    rows = np.column_stack([signal + offset, np.full(len(signal), 0.7)]).astype(dtype)
    model = fit(rows[:n], rank, standardize=True)
    for batch in (rows, rows[-1:]):
        errors, t2 = model.distances(batch.astype(float))
        assert (errors <= model.error_limit(0.0, t2)).all()
    off_the_plane = rows[:1] + 0.03 * np.eye(d + 1)[-1]
    errors, t2 = model.distances(off_the_plane)
    assert errors > model.error_limit(0.0, t2)


def test_textbook_values(fit):
    root = np.linalg.cholesky([[4, 2], [2, 4]]).T
    unit_rows = np.vstack([np.eye(2), -np.eye(2)]) * np.sqrt(1.5)
    assert_allclose(fit(unit_rows @ root, 2).explained_variance, [6, 2])
    correlated = unit_rows @ np.linalg.cholesky([[1, 0.8], [0.8, 1]]).T * [1, 50]
    assert_allclose(fit(correlated, 2, standardize=True).explained_variance_ratio, [0.9, 0.1])
    rows = [
        [2, 1.5, 4.2],
        [3.5, 3.8, 6.1],
        [1, 1.4, 2.6],
        [4.2, 3.9, 9],
        [2.8, 3.1, 4.8],
        [0.5, 0.2, 1.6],
    ]
    assert_allclose(fit(rows, 3).explained_variance, [10.8929, 0.3539, 0.0233], atol=5e-5)
