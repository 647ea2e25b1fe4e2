import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import preprocessing as scalers
from sklearn.base import clone
from sklearn.decomposition import PCA, IncrementalPCA, KernelPCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from pcaserve.client import InvalidRequest
from pcaserve.client.sklearn import ServedPCA


@pytest.mark.parametrize(
    "steps",
    [
        [PCA(3)],
        [scalers.StandardScaler(), PCA(0.95, whiten=True)],
        [scalers.StandardScaler(with_mean=False), "passthrough", PCA()],
        [scalers.StandardScaler(with_std=False), IncrementalPCA(2)],
        [scalers.MinMaxScaler((-1, 3)), scalers.RobustScaler(), PCA(2)],
        [make_pipeline(scalers.RobustScaler(with_scaling=False), scalers.MaxAbsScaler()), PCA(2)],
    ],
)
def test_a_registered_pipeline_gives_the_same_outputs(client, normal, leak, name, steps):
    pipeline = make_pipeline(*steps).fit(normal)
    assert client.from_sklearn(name, pipeline).columns == list(normal.columns)
    scores = pipeline.transform(leak)
    assert_allclose(client.project(name, leak[leak.columns[::-1]]), scores, rtol=1e-9, atol=1e-9)
    assert_allclose(client.inverse(name, scores), pipeline.inverse_transform(scores), rtol=1e-9)


def test_calibrate_gives_it_limits(client, normal, leak, name):
    pipeline = make_pipeline(scalers.StandardScaler(), PCA(3)).fit(normal[:500])
    assert client.from_sklearn(name, pipeline).limits == {}
    client.calibrate(name, normal[500:])
    flags = client.score(name, leak).anomaly
    assert flags[:170].mean() < 0.1 < 0.8 < flags[250:].mean()


@pytest.mark.parametrize(
    "steps",
    [
        [KernelPCA(2)],
        [scalers.Normalizer(), PCA(2)],
        [scalers.MinMaxScaler(clip=True), PCA(2)],
        [PCA(2), scalers.StandardScaler()],
    ],
)
def test_what_would_give_other_outputs_is_refused(client, leak, name, steps):
    with pytest.raises(InvalidRequest, match="cannot be served"):
        client.from_sklearn(name, make_pipeline(*steps).fit(leak))


def test_an_unfitted_pca_is_refused(client, name):
    with pytest.raises(NotFittedError):
        client.from_sklearn(name, PCA(2))


def test_a_served_model_is_a_step(client, normal, leak, name):
    client.fit(name, normal, n_components=6, whiten=True)
    pipeline = make_pipeline(ServedPCA(name, client=client), LogisticRegression())
    assert cross_val_score(pipeline, leak, np.arange(300) >= 180, cv=2).mean() > 0.7

    step = clone(pipeline[0]).set_output(transform="pandas").fit(leak)
    client.fit(name, normal, n_components=1)  # the step stays with the version it was fitted on
    scores = step.transform(leak)
    assert scores.index.equals(leak.index)
    assert list(scores.columns) == [f"pc{number}" for number in range(1, 7)]
    assert_allclose(step.inverse_transform(scores), leak, rtol=1e-9)


def test_a_step_is_pickled_without_its_key(client, server, pump, leak, monkeypatch):
    monkeypatch.setenv("PCASERVE_URL", server.url)
    step = pickle.loads(pickle.dumps(ServedPCA(pump, n_components=1).fit(leak)))
    assert_allclose(step.transform(leak), client.project(pump, leak)[["pc1"]])
    with pytest.raises(TypeError):
        pickle.dumps(ServedPCA(pump, client=client))
