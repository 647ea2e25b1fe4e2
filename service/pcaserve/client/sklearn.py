"""Both ways between scikit-learn and the service. Importing this needs scikit-learn."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from pcaserve.client.client import Client
from pcaserve.client.errors import invalid
from pcaserve.client.replies import Floats
from pcaserve.client.rows.tables import Rows
from pcaserve.client.scores import score_names


class ServedPCA(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A served model as a step of a Pipeline.

    `fit` trains nothing. It fixes the version that `ref` stands for, so that later steps keep
    getting the scores they were trained on. Without a `client`, each call makes one from the
    environment, and the step can be pickled.
    """

    def __init__(
        self, ref: str, *, client: Client | None = None, n_components: int | None = None
    ) -> None:
        self.ref, self.client, self.n_components = ref, client, n_components

    def fit(self, X: Rows = None, y: object = None) -> Self:
        with self._connect() as client:
            found = client.describe(self.ref)
        is_zca = found.options["whiten"] == "zca"
        self.ref_, self.n_features_in_ = found.ref, found.n_features
        self.n_scores_ = found.n_features if is_zca else self.n_components or found.n_components
        return self

    def transform(self, X: Rows) -> Floats:
        check_is_fitted(self)
        with self._connect() as client:
            return np.asarray(client.project(self.ref_, X, n_components=self.n_components))

    def inverse_transform(self, X: Rows) -> Floats:
        check_is_fitted(self)
        with self._connect() as client:
            return np.asarray(client.inverse(self.ref_, X))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(score_names(self.n_scores_), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _connect(self) -> AbstractContextManager[Client]:
        return nullcontext(self.client) if self.client else Client()


def fitted_arrays(pipeline: Any) -> dict[str, object]:
    """The import route's document: scores = ((x - mean) / scale) @ components.T."""
    *scalers, pca = steps = _steps(pipeline) or [pipeline]
    if type(pca) not in (PCA, IncrementalPCA):
        raise _unsupported(pca, "The last step must be PCA or IncrementalPCA.")
    check_is_fitted(pca)
    mean, scale = np.zeros(pca.n_features_in_), np.ones(pca.n_features_in_)
    for scaler in scalers:
        shift, divisor = _as_affine(scaler)
        mean, scale = mean + shift * scale, scale * divisor
    return {
        "columns": getattr(steps[0], "feature_names_in_", None),
        "mean": mean + pca.mean_ * scale,
        "scale": scale,
        "components": pca.components_,
        "explained_variance": pca.explained_variance_,
        "total_variance": float(pca.explained_variance_[0] / pca.explained_variance_ratio_[0]),
        "noise_variance": float(pca.noise_variance_),
        "n_samples": int(pca.n_samples_ if type(pca) is PCA else pca.n_samples_seen_),
        "whiten": bool(pca.whiten),
    }


def _steps(step: Any) -> list[Any]:
    if isinstance(step, Pipeline):
        return [leaf for _, inner in step.steps for leaf in _steps(inner)]
    return [] if step in (None, "passthrough") else [step]


def _as_affine(scaler: Any) -> tuple[Floats | float, Floats | float]:
    """The shift and divisor with which it maps x to (x - shift) / divisor."""
    kind = type(scaler)  # a subclass may transform in any way
    known = kind in (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler)
    if not known or getattr(scaler, "clip", False):
        raise _unsupported(
            scaler,
            "Only StandardScaler, RobustScaler, MinMaxScaler and MaxAbsScaler, without clip, "
            "may come before the PCA.",
        )
    check_is_fitted(scaler)
    divisor = 1.0 if scaler.scale_ is None else scaler.scale_.astype(np.float64)
    if kind is MinMaxScaler:
        return -scaler.min_ / divisor, 1 / divisor
    if kind is StandardScaler and scaler.with_mean:
        return scaler.mean_, divisor
    if kind is RobustScaler and scaler.with_centering:
        return scaler.center_, divisor
    return 0.0, divisor


def _unsupported(step: object, rule: str) -> Exception:
    return invalid("unsupported_step", f"{type(step).__name__} cannot be served. {rule}")
