"""PCA monitoring with scikit-learn: a scaler, PCA, and limits from five held-out folds."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FALSE_ALARM_RATE = 0.01


def fit(rows, n_components, solver="auto"):
    # The scaler's output is a copy already.
    pca = PCA(n_components, svd_solver=solver, copy=False, random_state=0)
    return make_pipeline(StandardScaler(), pca).fit(rows)


def distances(pipeline, rows):
    """Reconstruction error and T²."""
    scaler, pca = pipeline[0], pipeline[1]
    scaled = scaler.transform(rows)
    scores = pca.transform(scaled)
    scaled -= pca.inverse_transform(scores)
    return np.vecdot(scaled, scaled), scores**2 @ (1 / pca.explained_variance_)


def fit_with_limits(rows, n_components, solver="auto"):
    held_out = [
        distances(fit(rows[kept], n_components, solver), rows[left])
        for kept, left in KFold(5).split(rows)
    ]
    limits = np.quantile(np.hstack(held_out), 1 - FALSE_ALARM_RATE, axis=1)
    return fit(rows, n_components, solver), limits
