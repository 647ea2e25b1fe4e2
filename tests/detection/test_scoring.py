"""Scores are right on every route, finite or refused, and come with causes."""

import numpy as np
import pytest

from pcaserve.errors import Invalid, InvalidRow
from tests.detection.plants import (
    A,
    biased,
    calibrate,
    changed,
    fit,
    flagged,
    plant,
    score,
    update,
    with_gaps,
)

DETECTORS = ["weighted", "reconstruction", "none"]
HISTORIES = {
    "clean": plant(500),
    "sampled": plant(20_000),
    "gross cell": changed(plant(500), (4, 4), 1e30),
    "shutdown": changed(plant(500), np.s_[100:150], 0),
    "constant": changed(plant(500), np.s_[:, 1], 3),
    "two states": plant(500) + 100 * (np.arange(500) % 2)[:, None],
}


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("kind", HISTORIES)
def test_a_row_scores_the_same_alone_in_a_batch_and_beside_a_gap(kind, detector):
    fitted = fit(HISTORIES[kind], detector=detector, n_components=3)
    live = np.vstack([plant(700, seed=1), HISTORIES[kind][10:60], biased(plant(50))])
    batch, beside = score(fitted, live), score(fitted, np.vstack([live, with_gaps(live, 0.2)]))
    for name, values in batch.items():
        assert values.flags.c_contiguous
        np.testing.assert_allclose(beside[name][: len(live)], values, rtol=1e-9)
        alone = [score(fitted, row[None])[name][0] for row in live[::40]]
        np.testing.assert_allclose(alone, values[::40], rtol=1e-9)


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_far_row_keeps_its_small_error(detector):
    fitted = fit(A, n_components=1, standardize=False, detector=detector)
    error = score(fitted, [[6e8 - 0.8, 8e8 + 0.6]])["reconstruction_error"]
    assert error == pytest.approx([1], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"detector": "none"}, {"temporal": True}])
def test_overflow_names_its_row(options):
    fitted, live = fit(plant(200), **options), plant(7000, seed=1)
    assert score(fitted, changed(live, (0, 0), 1e140))["t2"][0] > 1e270
    with pytest.raises(InvalidRow) as caught:
        score(fitted, changed(live, (6500, 0), 1e200))
    assert caught.value.row == 6500
    with pytest.raises(InvalidRow):
        fitted.model.project(
            np.full((1, 12), 1.7e308) * np.sign(fitted.model.projection.components[:1])
        )


def test_extras_equal_the_projection():
    fitted, live = fit(plant(200), n_components=3, whiten=True), plant(6000, seed=1)
    scored = score(fitted, live, "scores", "reconstruction", "log_likelihood", "causes")
    projection = fitted.model.projection
    np.testing.assert_allclose(scored["scores"], projection.project(live))
    np.testing.assert_allclose(scored["reconstruction"], fitted.model.inverse(scored["scores"]))
    np.testing.assert_allclose(scored["log_likelihood"], projection.log_likelihood(live))
    assert scored["causes"].column.shape == (6000, 3)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_biased_sensor_is_the_first_cause(detector, missing):
    live = plant(300, seed=1)
    faulty = changed(with_gaps(live, missing), np.s_[:, 2], live[:, 2] + 5)
    causes = score(fit(plant(500), detector=detector, n_components=3), faulty, "causes")["causes"]
    assert (causes.column[:, 0] == 2).all()
    assert (causes.observed[:, 0] == faulty[:, 2]).all()
    assert np.median(abs(causes.expected[:, 0] - live[:, 2])) < 0.4
    assert (np.diff(causes.share) <= 0).all()
    assert (causes.share.sum(axis=1) <= 1).all()


@pytest.mark.parametrize("options", [{}, {"detector": "reconstruction"}, {"temporal": True}])
@pytest.mark.parametrize(("value", "moved"), [(0.1, 0.1001), (3e-20, 4e-20), (0, 1e-9), (1e9, 0)])
def test_a_constant_that_moves_is_flagged_but_its_rounding_is_not(value, moved, options):
    fitted = fit(changed(plant(300), np.s_[:, 4], value), n_components=3, **options)
    assert fitted.findings.constant_columns == (4,)
    live = plant(200, seed=1)
    assert flagged(fitted, changed(live, np.s_[:, 4], np.float32(value))) < 0.05
    scored = score(fitted, changed(live, np.s_[:, 4], moved), "causes")
    assert (scored["anomaly_score"] >= 1000).all()
    assert (scored["causes"].column[:, 0] == 4).all()
    assert (scored["causes"].expected[:, 0] == value).all()


def odd_table(random):
    n, d = random.choice([2, 3, 5, 13, 40, 90, 300]), random.choice([1, 2, 3, 7, 30])
    columns = [
        lambda: random.standard_normal(n),
        lambda: random.standard_cauchy(n),
        lambda: np.zeros(n),
        lambda: np.arange(n),
        lambda: np.arange(n) // max(n // 3, 1),
        lambda: random.random(n) < 0.05,
        lambda: np.where(random.random(n) < 0.3, -9999, random.random(n)),
        lambda: 1.7e12 + random.integers(3, size=n),
        lambda: random.random(n) * 10.0 ** random.integers(-100, 100),
    ]
    kinds = random.choice(len(columns), 3)
    table = np.column_stack([columns[kind]() for kind in random.choice(kinds, d)]).astype(float)
    return with_gaps(table, random.choice([0, 0, 0.1, 0.6]), random.integers(100))


@pytest.mark.parametrize("seed", range(120))
def test_odd_tables_give_finite_scores_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    table, detector = odd_table(random), DETECTORS[random.choice([0, 0, 1, 2])]
    temporal, robust, standardize = (random.random(3) < [0.4, 0.2, 0.7]).tolist()
    options = {"temporal": temporal and detector == "weighted", "robust": robust}
    try:
        fitted = fit(table, detector=detector, standardize=standardize, **options)
        later = table[random.integers(len(table) - 1) :]
        if seed % 3 == 1 and detector != "none":
            fitted = calibrate(fitted, later, detector=detector, **options)
        if seed % 3 == 2 and not robust:
            fitted = update(fitted, later, random.choice([1, 0.01]), detector=detector, **options)
    except Invalid as error:
        refusal = error.code
    else:
        scored = score(fitted, with_gaps(table, 0.1), "causes", "reconstruction")
        causes = scored.pop("causes")
        numbers = [*scored.values(), causes.share, causes.expected, fitted.lineage.preview]
        assert all(np.isfinite(each).all() for each in (*numbers, *fitted.model.limits().values()))
        return
    assert refusal in {"no_variance", "empty_column", "too_few_rows", "invalid_option"}
