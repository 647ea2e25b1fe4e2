import json

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from tritonclient.utils import InferenceServerException

from tests.calls import csv, fit, ok, plant_rows, promote, score

ROWS = plant_rows(40, seed=1) + np.eye(40, 6) * 5
EVERYTHING = ["scores", "reconstruction"]


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def tensor(rows, binary, name="rows", datatype="FP64"):
    made = triton.InferInput(name, list(rows.shape), datatype)
    return made.set_data_from_numpy(rows, binary_data=binary)


def infer(http, name, **request):
    return http.post(f"/v2/models/{name}/infer", content=json.dumps(request))


def rows_input(**changes):
    return [{"name": "x", "datatype": "FP64", "shape": [1, 6], "data": [1] * 6} | changes]


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False])
def test_tritonclient_gets_the_numbers_of_v1(http, client, name, binary_in, binary_out):
    fit(http, name)
    expected = score(http, name, ROWS, include=EVERYTHING)
    fields = [field for field in expected if field not in ("model", "version")]
    outputs = [triton.InferRequestedOutput(field, binary_data=binary_out) for field in fields]

    result = client.infer(name, [tensor(ROWS, binary_in)], outputs=outputs, request_id="r1")

    assert result.get_response()["id"] == "r1"
    assert result.get_response()["model_version"] == "1"
    assert any(expected["anomaly"])
    for field in fields:
        assert_allclose(result.as_numpy(field), expected[field], rtol=1e-12)


@pytest.mark.parametrize("detector", ["weighted", "none"])
def test_metadata_describes_the_default_outputs(http, client, name, detector):
    fit(http, name, detector=detector)
    metadata = client.get_model_metadata(name)
    result = client.infer(name, [tensor(ROWS, binary=True)])

    assert metadata["versions"] == ["1"]
    assert metadata["inputs"] == [{"name": "rows", "datatype": "FP64", "shape": [-1, 6]}]
    assert [(o["name"], o["datatype"], [40, *o["shape"][1:]]) for o in metadata["outputs"]] == [
        (o["name"], o["datatype"], o["shape"]) for o in result.get_response()["outputs"]
    ]


def test_health_and_versions(http, client, name):
    fit(http, name)
    fit(http, name)
    ok(promote(http, name, 1))

    assert client.is_server_live()
    assert client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.is_model_ready(name, "2")
    assert not client.is_model_ready(name, "3")
    for asked, served in [("", "1"), ("2", "2"), ("latest", "2")]:
        result = client.infer(name, [tensor(ROWS, True)], model_version=asked)
        assert result.get_response()["model_version"] == served


def test_a_large_compressed_float32_batch(http, client, name):
    fit(http, name)
    rows = plant_rows(400_000).astype(np.float32)
    expected = score(http, name, rows)["t2"]
    for compression in (None, "gzip"):
        result = client.infer(
            name, [tensor(rows, True, datatype="FP32")], request_compression_algorithm=compression
        )
        assert_allclose(result.as_numpy("t2"), expected, rtol=1e-9)


def test_one_input_a_column_is_matched_by_name(http, client, name):
    fit(http, name, csv(plant_rows(), "abcdef"))
    inputs = [tensor(ROWS[:, at].copy(), at % 2, column) for at, column in enumerate("ABCDEF")]
    assert_allclose(client.infer(name, inputs[::-1]).as_numpy("t2"), score(http, name, ROWS)["t2"])


def test_state_continues_a_series(http, client, name):
    fit(http, name, temporal=True)
    first = client.infer(name, [tensor(ROWS[:25], True)])
    state = first.get_response()["parameters"]["state"]
    second = client.infer(name, [tensor(ROWS[25:], True)], parameters={"state": state})

    assert second.get_response()["parameters"]["warm"] is True
    assert_allclose(second.as_numpy("anomaly_score"), score(http, name, ROWS)["anomaly_score"][25:])


def test_nested_data_with_a_gap(http, name):
    fit(http, name)
    row = [None, *ROWS[0, 1:]]
    reply = ok(infer(http, name, inputs=rows_input(data=[row]), outputs=[{"name": "missing"}]))
    assert reply["outputs"] == [{"name": "missing", "datatype": "INT64", "shape": [1], "data": [1]}]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({}, "inputs"),
        ({"inputs": rows_input(data=[1] * 5)}, "does not fit"),
        ({"inputs": rows_input(shape=[2, 3], data=[[1] * 4, [1] * 2])}, "does not fit"),
        ({"inputs": rows_input(data=[[1, 2], 2, 3, 4, 5, 6])}, "does not fit"),
        ({"inputs": rows_input(data=[1, [2, 2], 3, 4, 5, 6])}, "Value 2"),
        ({"inputs": rows_input(data=[1, [2], 3, 4, 5, 6])}, "Value 2"),
        ({"inputs": rows_input(data=[1, True, 3, 4, 5, 6])}, "Value 2"),
        ({"inputs": rows_input(shape=[2, 3])}, "takes 6"),
        ({"inputs": rows_input(shape=[2**62, 2**62])}, "does not fit"),
        ({"inputs": rows_input(datatype="BYTES")}, "datatype"),
        ({"inputs": rows_input(parameters={"binary_data_size": 48})}, "binary data of 0 bytes"),
        ({"inputs": rows_input(), "outputs": [{"name": "score"}]}, "'scores'"),
        ({"inputs": rows_input(), "parameters": {"stat": "x"}}, "'state'"),
        ({"inputs": rows_input(), "parameters": {"false_alarm_rate": 2}}, "false_alarm_rate"),
    ],
)
def test_bad_requests_get_the_protocols_error(http, name, request_, cause):
    fit(http, name, detector="none")
    assert cause in ok(infer(http, name, **request_), 422)["error"]


def test_errors_reach_the_client(http, client):
    with pytest.raises(InferenceServerException, match="no model 'absent'"):
        client.infer("absent", [tensor(ROWS, True)])
    assert set(ok(http.get("/v2/nothing"), 404)) == {"error"}
