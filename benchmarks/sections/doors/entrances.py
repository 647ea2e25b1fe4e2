"""For each door, the call that makes one operation go through it."""

import http.client
import subprocess
from functools import partial
from urllib.parse import urlencode

from websockets.sync.client import connect

from benchmarks.harness.data import ARROW, CSV, JSON, NPY, to_json
from benchmarks.harness.environments import variables
from benchmarks.harness.servers import AUTHORIZATION, KEY, fresh_name
from benchmarks.sections.doors.work import HUGE_CELLS, OPERATIONS
from pcaserve import client
from pcaserve.api.doors.stream import MAX_MESSAGE_BYTES
from tests.servers import PCASERVE

COMMAND_LINE, REFERENCE = "command line", "scikit-learn"
_FORMATS = {"JSON": JSON, "CSV": CSV, "npy": NPY, "Arrow": ARROW}
DOORS = (*_FORMATS, "WebSocket", "/v2", "client", COMMAND_LINE, REFERENCE)
_TENSORS = {
    "project": ["scores"],
    "reconstruct": ["reconstruction"],
    "score": ["anomaly", "anomaly_score", "reconstruction_error", "reconstruction_anomaly", "t2"],
}


class Entrances:
    """Each method gives a call that raises RuntimeError if it fails, or None if there is none."""

    def __init__(self, server, folder):
        self._server, self._folder, self._stream = server, folder, None
        # httpx would take several times as long as the service does over one row.
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)
        self._client = client.Client(server.url, KEY, timeout=600, retries=0, trust_env=False)

    def call(self, door, operation, case):
        if door in _FORMATS:
            return self._rest(_FORMATS[door], operation, case)
        if door == REFERENCE:
            return case.reference(operation)
        others = {
            "WebSocket": self._websocket,
            "/v2": self._inference,
            "client": self._python,
            COMMAND_LINE: self._command,
        }
        return others[door](operation, case)

    def _post(self, path, body, headers):
        try:
            self._connection.request("POST", path, body, AUTHORIZATION | headers)
            reply = self._connection.getresponse()
            content = reply.read()
        except (http.client.HTTPException, OSError) as error:
            self._connection.close()
            raise RuntimeError(error) from error
        if reply.status >= 300:
            raise RuntimeError(f"{reply.status} {content[:300]}")

    def _rest(self, media_type, operation, case):
        if media_type in (JSON, CSV) and case.rows.size > HUGE_CELLS:
            return None
        body, headers = case.body(operation, media_type), {"Content-Type": media_type}
        if operation == "fit":
            path = f"versions?n_components={case.n_components}"
            return lambda: self._post(f"/v1/models/{fresh_name()}/{path}", body, headers)
        if operation != "update":
            headers["Accept"] = ARROW if (operation, media_type) == ("causes", NPY) else media_type
        return partial(self._post, _path(operation, case), body, headers)

    def _websocket(self, operation, case):
        if OPERATIONS[operation].route != "score" or case.rows.size > HUGE_CELLS:
            return None
        if len(body := case.body(operation, JSON)) > MAX_MESSAGE_BYTES:
            return None
        if self._stream:
            self._stream.close()
        self._stream = stream = connect(
            f"ws://127.0.0.1:{self._server.port}{_path(operation, case, 'stream')}",
            additional_headers=AUTHORIZATION,
            max_size=None,
            proxy=None,
        )

        def exchange():
            stream.send(body, text=True)
            if b'"reconstruction_error"' not in (reply := stream.recv(600, decode=False)):
                raise RuntimeError(reply[:300])

        return exchange

    def _inference(self, operation, case):
        """With binary tensors both ways, as tritonclient sends them."""
        route, _, include = OPERATIONS[operation]
        if include or route not in _TENSORS:
            return None
        rows = case.rows_for(operation)
        tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape}
        head = to_json(
            {
                "inputs": [tensor | {"parameters": {"binary_data_size": rows.nbytes}}],
                "outputs": [{"name": name} for name in _TENSORS[route]],
                "parameters": {"binary_data_output": True},
            }
        )
        path = f"/v2/models/{case.version(operation).replace('@', '/versions/')}/infer"
        headers = {"Inference-Header-Content-Length": str(len(head))}
        return partial(self._post, path, head + rows.tobytes(), headers)

    def _python(self, operation, case):
        route, _, include = OPERATIONS[operation]
        rows, version = case.rows_for(operation), case.version(operation)

        def call():
            try:
                if operation == "fit":
                    self._client.fit(fresh_name(), rows, n_components=case.n_components)
                else:
                    options = {"include": include} if include else {}
                    getattr(self._client, route)(version, rows, **options)
            except client.Error as error:
                raise RuntimeError(error) from error

        return call

    def _command(self, operation, case):
        if operation == "update":
            return None
        route, _, include = OPERATIONS[operation]
        media_type, name = (NPY, "rows.npy") if case.rows.size > HUGE_CELLS else (CSV, "rows.csv")
        (path := self._folder / name).write_bytes(case.body(operation, media_type))
        if operation == "fit":
            words = ["fit", fresh_name(), path, f"--n-components={case.n_components}"]
        else:
            words = [route, case.version(operation), path, *(f"--include={x}" for x in include)]
        environment = variables() | {"PCASERVE_URL": self._server.url, "PCASERVE_KEY": KEY}

        def call():
            done = subprocess.run([PCASERVE, *words], env=environment, capture_output=True)
            if done.returncode:
                raise RuntimeError(" ".join(done.stderr.decode().split())[-300:])

        return call


def _path(operation, case, route=None):
    query = urlencode({"include": OPERATIONS[operation].include}, doseq=True)
    return f"/v1/models/{case.version(operation)}/{route or OPERATIONS[operation].route}?{query}"
