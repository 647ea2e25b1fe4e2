"""FastAPI as it is usually written: pydantic lists in and out, and scikit-learn."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from benchmarks.peers.scoring import MODEL_FILE
from benchmarks.peers.tuning import serve

app, model = FastAPI(), dict(np.load(MODEL_FILE))
scaler = StandardScaler().fit(model["rows"])
pca = PCA(len(model["components"])).fit(scaler.transform(model["rows"]))


class Rows(BaseModel):
    rows: list[list[float]]


class Scored(BaseModel):
    reconstruction_error: list[float]
    reconstruction_anomaly: list[bool]
    t2: list[float]


# Async, because the hand-over to a thread costs more than these calls do.
@app.post("/score")
async def score(body: Rows) -> Scored:
    scaled = scaler.transform(np.array(body.rows))
    scores = pca.transform(scaled)
    error = ((scaled - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    return Scored(
        reconstruction_error=error.tolist(),
        reconstruction_anomaly=(error > model["limit"]).tolist(),
        t2=(scores**2 / pca.explained_variance_).sum(axis=1).tolist(),
    )


serve(app)
