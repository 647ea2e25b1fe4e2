"""Temporal models."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter

from pcaserve.pca.results import Question
from tests.detection.plants import (
    NOISE,
    biased,
    changed,
    codes,
    fit,
    flagged,
    plant,
    score,
    with_gaps,
)

HISTORY, LIVE = plant(2000, memory=0.95), plant(2000, seed=1, memory=0.95)
FITTED = fit(HISTORY, temporal=True)


@pytest.mark.parametrize("seed", range(4))
def test_any_cutting_into_batches_gives_the_same_scores(seed):
    live = changed(changed(LIVE[:900], np.s_[300:340, 5], 50), np.s_[500:503, 0], -9999)
    live = changed(with_gaps(live, 0.02 * seed), 600, np.nan)
    cuts = np.random.default_rng(seed).choice(900, 3 * 7**seed % 900, replace=False)
    parts, state = [], None
    for start, end in pairwise(np.unique([0, *cuts, 900])):
        scored, state = FITTED.model.score(live[start:end], Question(), state)
        state = FITTED.model.resume(state.to_array())
        parts.append(scored["anomaly_score"])
    np.testing.assert_allclose(np.concatenate(parts), score(FITTED, live)["anomaly_score"], 1e-9)


def test_a_small_lasting_fault_is_seen_better_than_row_by_row():
    noise = 2 * NOISE * np.random.default_rng(0).standard_normal(2000)
    faulty = biased(LIVE, size=noise * 1.5)
    assert flagged(FITTED, LIVE) < 0.025
    assert flagged(FITTED, faulty) > flagged(fit(HISTORY), faulty) + 0.4


def test_a_gross_row_is_flagged_at_once_and_soon_forgotten():
    flags = score(FITTED, changed(LIVE, (100, 3), -9999))["anomaly"]
    assert flags[100]
    assert not flags[90:100].any()
    assert not flags[110:130].any()
    assert flagged(FITTED, biased(LIVE[:1], size=20)) == 1


def test_a_stuck_sensor_is_flagged_and_named():
    steady = changed(HISTORY, np.s_[:, 0], np.random.default_rng(0).standard_normal(2000))
    live = changed(LIVE[:100], np.s_[:, 0], 0.25)
    scored = score(fit(steady, temporal=True), live, "causes")
    assert scored["anomaly"][15:].all()
    assert (scored["causes"].column[15:, 0] == 0).all()


def test_a_sensor_that_rests_in_training_may_rest():
    def setpoint(rows, period):
        return changed(rows, np.s_[:, 0], np.arange(len(rows)) // period % 2)

    assert flagged(fit(setpoint(HISTORY, 500), temporal=True), setpoint(LIVE, 5000)) < 0.03


def test_a_series_carries_on_under_another_version():
    faulty = biased(LIVE[:200], size=4 * NOISE * np.random.default_rng(0).standard_normal(200))
    _, state = FITTED.model.score(faulty, Question())
    other = fit(HISTORY[:900], temporal=True).model
    assert other.score(LIVE[200:201], Question(), other.resume(state.to_array()))[0]["anomaly"]
    assert not other.score(LIVE[200:201], Question())[0]["anomaly"]


def test_values_that_are_no_state_are_refused():
    values = FITTED.model.score(LIVE[:1], Question())[1].to_array()
    damaged = [values[1:], changed(values, 0, -1), changed(values, 1, np.nan), values + np.inf]
    assert FITTED.model.resume(values) is not None
    assert [FITTED.model.resume(each) for each in damaged] == [None] * 4


def test_changing_between_known_states_is_normal():
    def shifts(rows):
        return rows + 60 * (np.arange(len(rows)) // 50 % 2)[:, None]

    assert flagged(fit(shifts(HISTORY), temporal=True), shifts(LIVE)) < 0.03


def test_a_long_series_is_learned_from_runs_of_it():
    fitted = fit(plant(40_000, memory=0.95), temporal=True)
    assert 0.002 < flagged(fitted, plant(20_000, seed=1, memory=0.95)) < 0.02


def test_too_short_a_series_says_so():
    assert "no_dynamics" in codes(fit(HISTORY[:20], temporal=True))


def test_rests_longer_than_the_sampled_runs_are_not_sticking():
    def setpoint(rows):
        levels = np.random.default_rng(len(rows)).random(len(rows))
        return changed(rows, np.s_[:, 0], levels.repeat(600)[: len(rows)])

    assert (
        flagged(fit(setpoint(plant(100_000)), temporal=True), setpoint(plant(3000, seed=1))) < 0.03
    )


def test_spikes_that_are_gross_only_as_steps_do_not_blind():
    def with_slow_sensor(rows):
        noise = 0.001 * np.random.default_rng(0).standard_normal(len(rows))
        return changed(rows, np.s_[:, 0], np.sin(np.arange(len(rows)) / 50) + noise)

    history, live = with_slow_sensor(HISTORY), with_slow_sensor(LIVE)
    history[50::100, 0] += 1
    live[500, 0] += 0.1
    assert score(fit(history, temporal=True), live)["anomaly"][500]


def test_a_lasting_bias_in_a_slow_sensor_stays_flagged():
    def with_slow_sensor(rows):
        noise = np.random.default_rng(len(rows)).standard_normal(len(rows))
        return changed(rows, np.s_[:, 0], lfilter([0.14], [1, -0.99], noise))

    fitted = fit(with_slow_sensor(plant(8000)), temporal=True)
    assert flagged(fitted, biased(with_slow_sensor(LIVE), column=0, size=9)) > 0.95


def test_a_flag_from_the_average_names_the_cause_of_the_average():
    noise = 2 * NOISE * np.random.default_rng(0).standard_normal(2000)
    live, question = biased(LIVE, size=noise * 1.5)[:300], Question(frozenset({"causes"}))
    whole = FITTED.model.score(live, question)[0]
    assert (whole["causes"].column[whole["anomaly"], 0] == 2).mean() > 0.97
    shares, state = [], None
    for row in live:
        scored, state = FITTED.model.score(row[None], question, state)
        state = FITTED.model.resume(state.to_array())
        shares.append(scored["causes"].share[0])
    np.testing.assert_allclose(shares, whole["causes"].share, 1e-9)


@pytest.mark.parametrize("temporal", [False, True])
@pytest.mark.parametrize("rate", [None, 0.1])
def test_the_fast_route_agrees_with_the_general_one(rate, temporal):
    def shifts(rows):
        rows = rows + 60 * (np.arange(len(rows)) // 50 % 2)[:, None]
        return changed(rows, np.s_[:, 0], 7)

    fitted = fit(shifts(HISTORY), temporal=temporal, false_alarm_rate=0.03)
    live = changed(changed(shifts(LIVE[:200]), (20, 0), 8), np.s_[60:90, 5], 110)
    general, state = score(fitted, live, "causes", "scores", rate=rate), None
    for index, row in enumerate(live):
        scored, state = fitted.model.score(row[None], Question(frozenset({"scores"}), rate), state)
        for name, values in scored.items():
            np.testing.assert_allclose(values[0], general[name][index], 1e-7)
