"""A version as an ONNX file. This runs in a worker process."""

import json

from pcaserve.errors import MissingExtra
from pcaserve.operations.registry.served import Served
from pcaserve.pca.model import Model
from pcaserve.pca.rows import Progress


def export(served: Served, _progress: Progress) -> bytes:
    try:
        from pcaserve.pca.onnx_graph import to_onnx
    except ImportError:
        raise MissingExtra("ONNX export", "onnx") from None
    about = served.identity | {
        "columns": served.facts.columns,
        "missing_values": served.facts.options.missing_values,
    }
    metadata = {k: v if isinstance(v, str) else json.dumps(v) for k, v in about.items()}
    assert isinstance(served.model, Model)
    return to_onnx(served.model, metadata)
