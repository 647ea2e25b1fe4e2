"""FastAPI as it is usually written: pydantic lists in and out, and scikit-learn."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers import pipeline
from benchmarks.peers.scoring import MODEL_FILE
from benchmarks.peers.tuning import serve

app, model = FastAPI(), dict(np.load(MODEL_FILE))
fitted = pipeline.fit(model["rows"], len(model["components"]))


class Rows(BaseModel):
    rows: list[list[float]]


class Scored(BaseModel):
    reconstruction_error: list[float]
    reconstruction_anomaly: list[bool]
    t2: list[float]


# Async, because the hand-over to a thread costs more than these calls do.
@app.post("/score")
async def score(body: Rows) -> Scored:
    error, t2 = pipeline.distances(fitted, np.array(body.rows))
    flags = (error > model["limit"]).tolist()
    return Scored(reconstruction_error=error.tolist(), reconstruction_anomaly=flags, t2=t2.tolist())


serve(app)
