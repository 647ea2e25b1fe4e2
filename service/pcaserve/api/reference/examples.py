"""Examples for the OpenAPI document, by the name of the schema that they show."""

from typing import Any

from pcaserve.operations.options import FitOptions

_TIME = "2026-03-03T08:15:00Z"
_COLUMNS = ["flow", "pressure", "current"]
_READING = {
    "digest": "sha256:" + "0b840104" * 8,
    "format": "csv",
    "dialect": {"header": True, "separator": ","},
    "ignored_columns": [{"column": "time", "reason": "time"}],
    "missing_cells": 2,
    "status_words": {"Bad": 2},
}
_DESCRIPTION = {
    "model": "pump",
    "version": 3,
    "created_at": _TIME,
    "aliases": ["production"],
    "origin": "fit",
    "parent": None,
    "options": FitOptions().model_dump(mode="json"),
    "solver": "eigh",
    "columns": _COLUMNS,
    "n_samples": 1000,
    "n_features": 3,
    "n_components": 1,
    "explained_variance": [2.96],
    "explained_variance_ratio": [0.987],
    "noise_variance": 0.02,
    "limits": {"reconstruction_error": 0.19, "t2": 6.9},
    "warnings": [],
    "data": _READING
    | {"n_rows": 1000, "constant_columns": [], "suspect_rows": [], "n_suspect_rows": 0},
}
_FLAG = {"name": "anomaly", "datatype": "BOOL", "shape": [-1]}


def _page(item: object) -> dict[str, object]:
    return {"items": [item], "next": None}


EXAMPLES: dict[str, Any] = {
    "About": {"version": "0.1.0", "extras": ["onnx"]},
    "Alias": {"model": "pump", "version": 3, "alias": "production", "previous_version": 2},
    "Description": _DESCRIPTION,
    "DryRun": {
        "model": "pump",
        "columns": _COLUMNS,
        "n_samples": 1000,
        "n_features": 3,
        "preview": [[50.2, None, 12.4]],
        "data": _READING,
    },
    "Health": {"status": "ok"},
    "HistoryPage": _page(
        {"tick": 7, "model": "pump", "at": _TIME, "action": "set_alias"}
        | {"version": 3, "alias": "production", "previous_version": 2}
    ),
    "InferenceError": {"error": "There is no model 'pmup'. GET /v1/models lists the models."},
    "InferenceRequest": {
        "inputs": [
            {"name": "rows", "datatype": "FP64", "shape": [1, 3], "data": [50.2, 4.0, 12.4]}
        ],
        "outputs": [{"name": "anomaly"}],
    },
    "InferenceResponse": {
        "model_name": "pump",
        "model_version": "3",
        "id": "",
        "parameters": {},
        "outputs": [_FLAG | {"shape": [1], "data": [False]}],
    },
    "Job": {"id": "5f" * 16, "model": "pump", "status": "running", "progress": 0.4}
    | {"created_at": _TIME, "updated_at": _TIME, "result": None, "error": None},
    "ModelHealth": {"name": "pump", "ready": True},
    "ModelMetadata": {
        "name": "pump",
        "versions": ["2", "3"],
        "platform": "pcaserve",
        "inputs": [{"name": "rows", "datatype": "FP64", "shape": [-1, 3]}],
        "outputs": [_FLAG],
    },
    "ModelPage": _page(
        {"model": "pump", "version": 3, "latest_version": 4, "n_versions": 4}
        | {"aliases": {"production": 3}}
    ),
    "Problem": {
        "type": "about:blank",
        "title": "Not Found",
        "status": 404,
        "code": "model_not_found",
        "detail": "There is no model 'pmup'. GET /v1/models lists the models.",
    },
    "ServerHealth": {"live": True, "ready": True},
    "ServerMetadata": {
        "name": "pcaserve",
        "version": "0.1.0",
        "extensions": ["binary_tensor_data"],
    },
    "VersionPage": _page(_DESCRIPTION),
}
