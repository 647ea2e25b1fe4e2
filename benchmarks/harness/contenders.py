"""The five scoring services: how each is started, what it is sent and how its reply is read."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.harness import servers
from benchmarks.harness.data import COMPONENTS, JSON, NPY, encode, to_json
from benchmarks.peers import pipeline
from benchmarks.peers.scoring import FIELDS, MODEL_FILE

_TRAINING_ROWS = 5000


def _as_rows(rows):
    return encode(rows, JSON)


def _as_tensor(rows):
    tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel()}
    return to_json({"inputs": [tensor]})


@dataclass(frozen=True)
class Contender:
    name: str
    start: Callable
    paths: dict[str, str]
    json_body: Callable = _as_rows
    json_fields: Callable = dict

    def request(self, rows, media_type):
        """Path, body and headers."""
        body = self.json_body(rows) if media_type == JSON else encode(rows, media_type)
        return self.paths[media_type], body, {"Content-Type": media_type, "Accept": media_type}

    def score(self, server, rows, media_type):
        """The fields that all contenders give, one line each."""
        path, body, headers = self.request(rows, media_type)
        reply = server.post(path, body, media_type, headers)
        is_json = media_type == JSON
        fields = self.json_fields(reply.json()) if is_json else np.load(io.BytesIO(reply.content))
        return np.array([np.ravel(fields[name]) for name in FIELDS], dtype=float)


OURS = Contender("pcaserve", servers.pcaserve, dict.fromkeys((JSON, NPY), "/v1/models/plant/score"))
HAND_TUNED = Contender(
    "hand-tuned FastAPI", partial(servers.peer, "hand_tuned"), {JSON: "/score", NPY: "/score-npy"}
)
USUAL = Contender("usual FastAPI", partial(servers.peer, "usual"), {JSON: "/score"})
KSERVE = Contender(
    "KServe",
    partial(servers.peer, "kserve", ready_path="/v1/models/plant"),
    dict.fromkeys((JSON, NPY), "/v1/models/plant:predict"),
    json_body=lambda rows: to_json({"instances": rows}),
)
MLSERVER = Contender(
    "MLServer",
    partial(servers.peer, "mlserver", ready_path="/v2/models/plant/ready"),
    {JSON: "/v2/models/plant/infer", NPY: "/score-npy"},
    json_body=_as_tensor,
    json_fields=lambda reply: {output["name"]: output["data"] for output in reply["outputs"]},
)
PEERS = (HAND_TUNED, USUAL, KSERVE, MLSERVER)


def prepare_models(folder, plant):
    """Our model in the folder's registry, and scikit-learn's fit of the same rows for the peers."""
    rows = plant.rows(_TRAINING_ROWS)
    with OURS.start(folder) as server:
        limits = server.fit("plant", rows, n_components=COMPONENTS)["limits"]
    scaler, pca = pipeline.fit(rows, COMPONENTS, "full")
    np.savez(
        folder / MODEL_FILE,
        rows=rows,
        mean=scaler.mean_,
        scale=scaler.scale_,
        components=pca.components_,
        variance=pca.explained_variance_,
        limit=limits["reconstruction_error"],
    )
