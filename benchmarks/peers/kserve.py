"""A KServe custom predictor on the v1 route, which takes JSON or raw bytes. No gRPC, no logs."""

import logging

import numpy as np
from kserve import Model, ModelServer

from benchmarks.peers.scoring import Scorer
from benchmarks.peers.tuning import PORT, tune_embedded_uvicorn


class Plant(Model):
    def __init__(self):
        super().__init__("plant")
        self.scorer, self.ready = Scorer(), True

    async def predict(self, payload, headers=None):
        if isinstance(payload, bytes):
            return self.scorer.score_npy(payload)
        # Its reply class writes NumPy arrays itself, with orjson.
        return self.scorer.score(np.array(payload["instances"], dtype=np.float64))


tune_embedded_uvicorn()
logging.disable(logging.INFO)
ModelServer(http_port=PORT, enable_grpc=False, enable_latency_logging=False).start([Plant()])
