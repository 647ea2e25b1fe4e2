"""Metrics, logs and traces."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.calls import fit, plant_rows, post, score
from tests.servers import wait_until


def samples(http, name):
    families = text_string_to_metric_families(http.get("/metrics").text)
    found = (s for family in families for s in family.samples if s.name == f"pcaserve_{name}")
    return {tuple(value for _, value in sorted(s.labels.items())): s.value for s in found}


def test_metrics_add_up_over_workers(start_server):
    server = start_server(workers=2)
    rows = np.tile(np.arange(6) * 10.0, (5, 1))
    rows[0, 0], rows[1, 1] = 100, np.nan
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=60) as http:
        fit(http, "pump")
        post(http, "pump/versions", [[1]])
        # Until both workers have loaded the model, and so have scored.
        sent = 0
        while sent < 10 or samples(http, "cache_versions") != {(): 2}:
            score(http, "pump", rows)
            sent += 1
            assert sent < 2000

        route = "/v1/models/{ref}/score"
        wait_until(lambda: samples(http, "requests_total")["POST", route, "200"] == sent)
        assert samples(http, "request_duration_seconds_count")[route,] == sent
        assert samples(http, "rows_total") == {("pump",): 5 * sent}
        assert (
            samples(http, "anomalies_total")
            == samples(http, "missing_cells_total")
            == {("pump",): sent}
        )
        assert samples(http, "expected_anomalies_total")["pump",] == pytest.approx(0.05 * sent)
        assert samples(http, "fits_total") == {("succeeded",): 1, ("refused",): 1}


def test_labels_are_bounded(start_server):
    http = start_server(max_metric_models=2).http
    for number in range(4):
        fit(http, f"m{number}")
        score(http, f"m{number}", plant_rows(1))
        post(http, f"absent{number}/score", plant_rows(1))
        http.get(f"/nothing{number}")

    assert samples(http, "rows_total") == {("m0",): 1, ("m1",): 1, ("_other",): 2}
    assert not any(
        char in str(samples(http, "requests_total").keys()) for char in ("absent", "nothing")
    )


def test_logs_are_json_and_carry_the_request_id(server, http, name):
    given = post(http, f"{name}/versions", plant_rows(), {"X-Request-ID": f"id-{name}"})
    unsafe = http.get(f"/v1/models/{name}%0A%22", headers={"X-Request-ID": 'a "b"'})

    def entries(response):
        wanted = response.headers["x-request-id"]
        return [entry for entry in server.log_entries() if entry.get("request_id") == wanted]

    assert given.headers["x-request-id"] == f"id-{name}"
    assert unsafe.headers["x-request-id"] != 'a "b"'
    (refusal,) = wait_until(lambda: entries(unsafe))
    assert (refusal["status"], refusal["code"]) == (422, "invalid_name")
    assert [entry["message"] for entry in entries(given)] == ["stored", "request"]


def test_spans_reach_a_collector_under_the_callers_trace(start_server):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{collector.server_port}"
        server = start_server(environment={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint})
        fit(server.http, "pump")
        post(
            server.http,
            "pump/score",
            plant_rows(1),
            {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"},
        )
        server.stop()
        collector.shutdown()

    traced = {span.name: span.trace_id.hex() for span in spans}
    assert traced["POST /v1/models/{ref}/score"] == "ab" * 16
    assert "POST /v1/models/{name}/versions" in traced
