"""Short ways to call the service and to check its answers."""

import io
import json
from importlib.resources import files

import numpy as np

SAMPLES = files("pcaserve") / "samples"
NPY = {"Content-Type": "application/x-npy"}
CSV = {"Content-Type": "text/csv"}
JSON = {"Content-Type": "application/json"}


def plant_rows(n=300, d=6, seed=0):
    """Rows of one simulated plant, whatever the seed: two hidden causes, and sensor noise."""
    mixing = np.random.default_rng(d).normal(size=(2, d))
    random = np.random.default_rng(seed)
    return random.normal(size=(n, 2)) @ mixing + random.normal(0, 0.1, (n, d)) + np.arange(d) * 10


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def csv(rows, names):
    return "\n".join([",".join(names), *(",".join(map(repr, row)) for row in rows.tolist())])


def post(http, path, rows, headers=None, **options):
    """Post rows to /v1/models/PATH: an array as npy, a text as CSV, and anything else as JSON."""
    if isinstance(rows, np.ndarray):
        content, kind = npy(rows), NPY
    elif isinstance(rows, str):
        content, kind = rows, CSV
    else:
        content, kind = json.dumps(rows if isinstance(rows, dict) else {"rows": rows}), JSON
    headers = kind | (headers or {})
    return http.post(f"/v1/models/{path}", content=content, headers=headers, params=options)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return json.loads(response.text, parse_constant=_refuse_constant) if response.content else None


def fit(http, name, rows=None, **options):
    return ok(
        post(http, f"{name}/versions", plant_rows() if rows is None else rows, **options), 201
    )


def score(http, ref, rows, **options):
    return ok(post(http, f"{ref}/score", rows, **options))


def promote(http, name, version, alias="production", **more):
    return http.put(f"/v1/models/{name}/aliases/{alias}", json={"version": version, **more})


def problem(response, status, code=None):
    """The detail of a well-formed, short problem."""
    body = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert body["status"] == status
    assert body["code"] == (code or body["code"]), body
    assert len(response.content) < 1000
    return body["detail"]


def _refuse_constant(name):
    raise AssertionError(f"the reply holds {name}")
