"""Temporal state over REST, and the WebSocket stream."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.calls import fit, npy, ok, plant_rows, post, problem, promote, score

SERIES = plant_rows(60, seed=5) + np.outer(np.arange(60) > 30, [0.6, 0, 0, 0, 0, 0])


def stream(server, ref, query=""):
    return connect(f"ws://127.0.0.1:{server.port}/v1/models/{ref}/stream{query}", proxy=None)


def exchange(socket, message):
    socket.send(
        message if isinstance(message, str | bytes) else json.dumps({"rows": message.tolist()})
    )
    return json.loads(socket.recv(60))


def continued(http, ref, rows, state):
    return post(http, f"{ref}/score", {"rows": rows.tolist(), "state": state})


def test_a_series_scores_alike_however_it_is_sent(server, http, name):
    fit(http, name, temporal=True)
    whole = score(http, name, SERIES)
    assert whole["warm"] is False
    assert whole["anomaly"][-1]

    for seed in range(3):
        cuts = np.sort(np.random.default_rng(seed).choice(np.arange(1, 60), 20, replace=False))
        state, scores = None, []
        for piece in np.split(SERIES, cuts):
            reply = ok(continued(http, name, piece, state))
            assert reply["warm"] is (state is not None)
            state, scores = reply["state"], scores + reply["anomaly_score"]
        assert_allclose(scores, whole["anomaly_score"], rtol=1e-9)
    with stream(server, name) as socket:
        streamed = [exchange(socket, row[None])["anomaly_score"][0] for row in SERIES]
    assert_allclose(streamed, whole["anomaly_score"], rtol=1e-9)


def test_state_travels_as_a_header_or_a_form_part(http, name):
    fit(http, name, temporal=True)
    expected = score(http, name, SERIES)["anomaly_score"][40:]
    state = post(http, f"{name}/score", SERIES[:40], {"Accept": "text/csv"}).headers[
        "pcaserve-state"
    ]
    form = {"files": {"file": ("rows.npy", npy(SERIES[40:]))}, "data": {"state": state}}

    by_header = ok(post(http, f"{name}/score", SERIES[40:], {"Pcaserve-State": state}))
    assert_allclose(by_header["anomaly_score"], expected)
    assert_allclose(ok(http.post(f"/v1/models/{name}/score", **form))["anomaly_score"], expected)


def test_a_damaged_or_foreign_state_is_refused(http, name):
    fit(http, name, temporal=True)
    fit(http, f"{name}-other", temporal=True)
    state = score(http, name, SERIES)["state"]
    flipped = state[:50] + ("A" if state[50] != "A" else "B") + state[51:]

    for damaged in (state[:-8], flipped, "not a state", "é", "AAAA"):
        assert "damaged" in problem(continued(http, name, SERIES, damaged), 422, "invalid_state")
    assert "another model" in problem(continued(http, f"{name}-other", SERIES, state), 422)


def test_a_series_follows_its_alias(server, http, name):
    for options in ({"temporal": True}, {"temporal": True}, {}):
        fit(http, name, **options)
    ok(promote(http, name, 1))
    whole = score(http, name, SERIES)["anomaly_score"]
    state = score(http, name, SERIES[:40])["state"]

    with stream(server, name) as socket:
        exchange(socket, SERIES[:40])
        ok(promote(http, name, 2))
        for reply in (exchange(socket, SERIES[40:]), ok(continued(http, name, SERIES[40:], state))):
            assert (reply["version"], reply["warm"], reply["state_from_version"]) == (2, True, 1)
            assert_allclose(reply["anomaly_score"], whole[40:])
        ok(promote(http, name, 3))
        assert exchange(socket, SERIES[:1])["warm"] is False
    assert ok(continued(http, f"{name}@2", SERIES[40:], state))["warm"] is False


def test_a_bad_message_leaves_the_stream_and_its_series_intact(server, http, name):
    fit(http, name, temporal=True)
    with stream(server, name, "?include=causes") as socket:
        exchange(socket, npy(SERIES[:40]))
        for bad in ("", "{", b"\xff", '{"rows": [[1]]}', '{"rows": [[1,2,3,4,5,1e200]]}'):
            assert exchange(socket, bad)["status"] in (400, 422)
        reply = exchange(socket, SERIES[40:])

    assert_allclose(reply["anomaly_score"], score(http, name, SERIES)["anomaly_score"][40:])
    assert reply["causes"][-1][0]["column"] == 0


def test_a_large_message(server, http, name):
    fit(http, name)
    rows = plant_rows(50_000)
    with connect(
        f"ws://127.0.0.1:{server.port}/v1/models/{name}/stream", max_size=None, proxy=None
    ) as socket:
        assert_allclose(exchange(socket, rows)["t2"], score(http, name, rows)["t2"])


@pytest.mark.parametrize(("query", "status"), [("", 404), ("?includ=causes", 422)])
def test_a_stream_that_cannot_start_gets_a_problem(server, name, query, status):
    with pytest.raises(InvalidStatus) as refusal:
        stream(server, name, query)
    assert json.loads(refusal.value.response.body)["status"] == status


def test_messages_sent_in_a_burst_are_answered_in_order(server, http, name):
    fit(http, name, temporal=True)
    expected = iter(score(http, name, SERIES)["anomaly_score"])
    messages = [json.dumps({"rows": [row]}) for row in SERIES.tolist()]
    for at in (50, 20, 19):
        messages.insert(at, "bad")
    with stream(server, name) as socket:
        for message in messages:
            socket.send(message)
        for message in messages:
            reply = json.loads(socket.recv(60))
            if message == "bad":
                assert reply["code"] == "malformed_body"
            else:
                assert reply["anomaly_score"] == [pytest.approx(next(expected))]


def test_a_long_state_is_a_header_only_for_who_asks(http, name):
    rows = plant_rows(d=150)
    fit(http, name, rows, temporal=True)
    as_csv = {"Accept": "text/csv"}
    asking = post(http, f"{name}/score", rows[:3], as_csv | {"Pcaserve-State": ""})

    assert asking.headers["pcaserve-state"] == score(http, name, rows[:3])["state"]
    assert "pcaserve-state" not in post(http, f"{name}/score", rows[:3], as_csv).headers
