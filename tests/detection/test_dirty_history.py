"""Gross rows and mixed operating states leave the detector sharp."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from tests.calls import SAMPLES
from tests.detection.plants import (
    NOISE,
    InBlocks,
    biased,
    changed,
    codes,
    fit,
    flagged,
    plant,
    score,
)

CLEAN, LIVE = plant(600), plant(2000, seed=1)
SPIKED = np.arange(7, 600, 33)
DIRT = {
    "one code": ([250], [3], -9999),
    "run of codes": (range(180, 220), [3], -9999),
    "overflow code": ([0], [3], 3.4e38),
    "run of another value": (range(180, 220), [3], -1234),
    "spikes": (SPIKED, [5], np.geomspace(75, 500, len(SPIKED))[:, None]),
    "short shutdown": (range(300, 315), range(12), 0),
    "long shutdown": (range(200, 350), range(12), 0),
    "shutdown at the end": (range(540, 600), range(12), 0),
    "noisy shutdown": (range(60), range(12), plant(60, seed=2) / 20),
    "ramp down": (range(230, 270), range(12), CLEAN[:40] * np.linspace(0.8, 0, 40)[:, None]),
}


def assert_sharp(fitted, live=LIVE):
    assert flagged(fitted, live) < 0.025
    assert flagged(fitted, biased(live)) > 0.9


@pytest.mark.parametrize("temporal", [False, True])
@pytest.mark.parametrize("kind", DIRT)
def test_gross_rows_are_listed_and_do_not_blind(kind, temporal):
    rows, columns, values = DIRT[kind]
    history = changed(CLEAN, np.ix_(rows, columns), values)
    fitted = fit(history, temporal=temporal)
    assert fitted.findings.suspect_rows == tuple(rows)
    assert "suspect_rows" in codes(fitted)
    assert score(fitted, history)["anomaly"][list(rows)].all()
    assert_sharp(fitted)


def test_clean_history_has_no_remarks():
    findings = fit(CLEAN).findings
    assert (findings.n_suspect_rows, findings.warnings) == (0, ())


def test_components_stay_those_of_all_rows():
    history = changed(CLEAN, np.s_[200:230, :4], -9999)
    oracle = PCA(3, svd_solver="full").fit(StandardScaler().fit_transform(history))
    found = fit(history, n_components=3).model.projection.components
    np.testing.assert_allclose(found, oracle.components_, atol=1e-9)


def test_a_code_in_a_constant_column_leaves_it_constant():
    steady = changed(CLEAN, np.s_[:, 0], 7)
    fitted = fit(changed(steady, np.s_[100:140, 0], -9999))
    assert "'c0' holds '-9999'" in fitted.findings.warnings[1].detail
    assert_sharp(fitted, changed(LIVE, np.s_[:, 0], 7))
    assert flagged(fitted, changed(LIVE, np.s_[:, 0], 7.01)) == 1


@pytest.mark.parametrize("length", [10, 60])
def test_a_valve_that_was_on_for_a_while_is_normal_either_way(length):
    fitted = fit(changed(changed(CLEAN, np.s_[:, 0], 0), np.s_[250 : 250 + length, 0], 1))
    assert_sharp(fitted, changed(LIVE, np.s_[:, 0], 0))
    assert flagged(fitted, changed(LIVE, np.s_[:, 0], 1)) < 0.3


def test_levels_of_a_coarse_sensor_are_not_states():
    jitter = np.random.default_rng(0).integers(2, size=600) / 1000
    fitted = fit(changed(CLEAN, np.s_[:, 0], np.round(CLEAN[:, 0] / 3) + jitter))
    assert fitted.findings.warnings == ()


@pytest.mark.parametrize(
    "state",
    [np.arange(600) // 300, np.arange(600) // 25 % 3, np.random.default_rng(0).random(600) < 0.2],
    ids=["sorted", "shifts", "shuffled"],
)
def test_each_operating_state_is_normal_and_what_lies_between_is_not(state):
    step = 30 * np.random.default_rng(5).standard_normal(12)
    fitted = fit(CLEAN + state[:, None] * step)
    assert "operating_states" in codes(fitted)
    assert fitted.findings.n_suspect_rows == 0
    for index in np.unique(state):
        assert flagged(fitted, LIVE + index * step) < 0.04
        assert flagged(fitted, biased(LIVE) + index * step) > 0.8
    assert flagged(fitted, LIVE + step / 2) == 1


def test_a_stop_every_night_is_normal():
    fitted = fit(CLEAN * (np.arange(600) % 100 < 80)[:, None])
    assert flagged(fitted, np.zeros((1, 12))) == 0
    assert_sharp(fitted)


def test_a_detector_that_cannot_detect_says_so():
    wild = 50 + (CLEAN - 50) * np.random.default_rng(0).lognormal(sigma=2, size=(600, 1))
    fitted = fit(wild)
    assert flagged(fitted, biased(LIVE)) < 0.1
    assert "weak_detector" in codes(fitted)


def test_a_swamped_column_is_named():
    fitted = fit(changed(CLEAN, (9, 2), -1234), detector="reconstruction", n_components=4)
    assert flagged(fitted, biased(LIVE)) < 0.1
    assert "'c2'" in fitted.findings.warnings[-1].detail


@pytest.mark.parametrize("share", [0.05, 0.2])
def test_robust_components_ignore_outliers_that_show_only_in_combination(share):
    outliers = np.flatnonzero(np.random.default_rng(1).random(600) < share)
    history = CLEAN.copy()
    history[outliers] = np.random.default_rng(2).permuted(CLEAN, axis=0)[outliers]

    def angle(**options):
        fits = fit(history, n_components=3, **options), fit(CLEAN, n_components=3)
        return subspace_angles(*(each.model.projection.components.T for each in fits)).max()

    assert angle(robust=True) < min(0.05, angle())
    fitted = fit(history, robust=True)
    assert len(set(fitted.findings.suspect_rows) ^ set(outliers)) <= 0.05 * len(outliers)
    assert fitted.model.projection.n_samples == 600 - fitted.findings.n_suspect_rows


def test_gross_rows_outside_the_sample_are_listed_however_the_rows_are_cut():
    gross = np.arange(5, 60_000, 40)
    history = changed(plant(60_000), (gross, 1), 900)
    whole, cut = fit(history), fit(InBlocks(history, 777))
    assert whole.findings == cut.findings
    assert whole.findings.n_suspect_rows == len(gross)
    assert whole.findings.suspect_rows == tuple(gross[:1000])
    assert (score(whole, LIVE)["anomaly_score"] == score(cut, LIVE)["anomaly_score"]).all()
    assert len(whole.lineage.sample.rows) <= 8192


def test_many_sorted_states_that_no_single_column_shows():
    means = 3 * np.random.default_rng(5).standard_normal((8, 12))
    fitted = fit(plant(2400) + means.repeat(300, axis=0))
    assert_sharp(fitted, LIVE + np.tile(means, (250, 1)))


def test_a_rare_state_that_recurs_is_normal_but_a_sensor_that_keeps_dying_is_not():
    now_and_then = np.arange(5000) % 500 < 10
    step = 30 * np.random.default_rng(5).standard_normal(12)
    assert flagged(fit(plant(5000) + now_and_then[:, None] * step), LIVE + step) < 0.05
    dying = fit(changed(plant(5000), (np.arange(5000) % 500 < 40, 3), 0))
    assert flagged(dying, changed(LIVE, np.s_[:, 3], 0)) == 1


def test_scattered_outliers_are_no_state():
    noise = 30 * np.random.default_rng(0).standard_normal((90, 12))
    fitted = fit(np.vstack([CLEAN, 50 + noise]))
    assert fitted.findings.suspect_rows == tuple(range(600, 690))
    assert_sharp(fitted)


@pytest.mark.parametrize("length", [8, 60])
def test_a_column_that_moved_only_in_a_shutdown_stays_constant(length):
    fitted = fit(changed(changed(CLEAN, np.s_[:, 0], 7), np.s_[300 : 300 + length], 0))
    assert flagged(fitted, changed(LIVE, np.s_[:, 0], 7.01)) == 1


def test_a_mild_episode_does_not_set_the_limit():
    step = 0.6 * np.random.default_rng(3).standard_normal(12)
    fitted = fit(CLEAN + (np.arange(600) < 60)[:, None] * step)
    assert "unsteady_history" in codes(fitted)
    assert_sharp(fitted)


@pytest.mark.parametrize("seed", range(3))
def test_spikes_too_small_for_the_distance_do_not_raise_the_limit(seed):
    random = np.random.default_rng(seed)
    clean, live = random.standard_normal((600, 40)), random.standard_normal((2000, 40))
    cells = SPIKED, random.integers(40, size=len(SPIKED))
    fitted, faulty = fit(changed(clean, cells, 6)), biased(live, size=5.5)
    assert flagged(fitted, faulty) > flagged(fit(clean), faulty) - 0.05
    assert len(set(fitted.findings.suspect_rows) - set(SPIKED)) <= 1


def test_the_tail_of_one_skewed_column_is_no_spikes():
    rows = changed(plant(6000), np.s_[:, 0], np.random.default_rng(0).lognormal(size=6000))
    assert flagged(fit(rows[:2000]), rows[2000:]) < 0.017


@pytest.mark.parametrize("start", [90, 250])
def test_a_moderate_fault_that_came_once_is_not_learned(start):
    history = CLEAN.copy()
    history[start : start + 60] = biased(CLEAN, size=6 * NOISE)[start : start + 60]
    history[:, 2] -= CLEAN[:, 2] - NOISE * np.random.default_rng(0).standard_normal(600)
    live = changed(LIVE, np.s_[:, 2], NOISE * np.random.default_rng(1).standard_normal(2000))
    fitted = fit(history)
    assert len(set(fitted.findings.suspect_rows) & set(range(start, start + 60))) > 45
    assert flagged(fitted, biased(live, size=6 * NOISE)) > 0.8


def test_a_shutdown_frozen_at_its_last_values_is_listed_and_not_learned():
    fitted = fit(changed(CLEAN, np.s_[200:350], CLEAN[200]))
    assert fitted.findings.suspect_rows == tuple(range(201, 350))
    without = fit(np.delete(CLEAN, np.s_[201:350], axis=0))
    np.testing.assert_allclose(*(score(each, LIVE)["anomaly_score"] for each in (fitted, without)))


def test_a_counter_is_named():
    (notice,) = fit(changed(CLEAN, np.s_[:, 4], np.arange(600))).findings.warnings
    assert (notice.code, "'c4'" in notice.detail) == ("one_way_column", True)


@pytest.mark.parametrize("height", [60, 180, 1000])
def test_one_dropout_along_the_components_is_listed_and_leaves_the_limit(height):
    """On the pump, a row of zeros breaks hardly any correlation: it is only very far out."""
    rows = np.loadtxt(SAMPLES / "pump.csv", delimiter=",", skiprows=1, usecols=range(1, 7))[:height]
    clean, dirty = fit(rows), fit(np.insert(rows, 30, 0, axis=0))

    assert dirty.findings.suspect_rows == (30,)
    ratios = score(dirty, rows)["anomaly_score"] / score(clean, rows)["anomaly_score"]
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
