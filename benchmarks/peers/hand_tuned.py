"""FastAPI made fast by hand: async routes, raw bodies, orjson. No validation, keys or metrics."""

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

from benchmarks.peers.scoring import Scorer
from benchmarks.peers.tuning import serve

app, scorer = FastAPI(), Scorer()


@app.post("/score")
async def score(request: Request):
    rows = np.array(orjson.loads(await request.body())["rows"], dtype=np.float64)
    reply = orjson.dumps(scorer.score(rows), option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(reply, media_type="application/json")


@app.post("/score-npy")
async def score_npy(request: Request):
    return Response(scorer.score_npy(await request.body()), media_type="application/x-npy")


serve(app)
