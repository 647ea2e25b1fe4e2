"""A FastAPI route from upload to stored model, with pandas and scikit-learn."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request

from benchmarks.peers import pipeline
from benchmarks.peers.tuning import serve

app = FastAPI()


@app.post("/v1/models/{name}/versions")
async def fit(name: str, n_components: int, request: Request):
    body = io.BytesIO(await request.body())
    is_csv = request.headers["content-type"] == "text/csv"
    table = pd.read_csv(body, engine="pyarrow") if is_csv else pd.read_parquet(body)
    (scaler, pca), limits = pipeline.fit_with_limits(table.to_numpy(), n_components)
    store(name, scaler.mean_, scaler.scale_, pca.components_, pca.explained_variance_, limits)
    return {"explained_variance": pca.explained_variance_.tolist()}


def store(name, *arrays):
    with Path(f"{name}.npz").open("wb") as file:
        np.savez(file, *arrays)
        file.flush()
        os.fsync(file.fileno())


serve(app)
