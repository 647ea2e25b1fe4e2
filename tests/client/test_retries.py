"""A network that fails, between the real client and the real service."""

import time
from email.utils import formatdate

import httpx
import pytest

from pcaserve.client import Client, ConnectionFailed, Problem, Unavailable
from tests.calls import plant_rows


class Network(httpx.HTTPTransport):
    """Meets the first requests with its faults: a reply of its own, or the loss of the real one."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.times = list(faults), []

    def handle_request(self, request):
        self.times.append(time.monotonic())
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        response = super().handle_request(request)
        if fault:
            response.read()
            raise fault
        return response


def through(network, server, **options):
    return Client(server.url, transport=network, trust_env=False, **options)


def test_a_fit_whose_reply_is_lost_makes_one_version(client, server, name):
    with through(Network(httpx.ReadError("lost")), server) as unlucky:
        assert unlucky.fit(name, plant_rows()).version == 1
    assert len(client.versions(name)) == 1
    again = [client.fit(name, plant_rows(), idempotency_key="night-1").version for _ in range(2)]
    assert again == [2, 2]


@pytest.mark.parametrize("fault", [httpx.ReadError("lost"), httpx.Response(504)])
def test_a_delete_that_may_have_happened_is_not_repeated(client, server, name, fault):
    client.fit(name, plant_rows())
    with through(network := Network(fault), server) as unlucky:
        with pytest.raises((ConnectionFailed, Unavailable)):
            unlucky.delete(name)
        assert len(network.times) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(server, pump, as_date):
    wait = formatdate(time.time() + 2, usegmt=True) if as_date else "1"
    network = Network(httpx.Response(429, headers={"Retry-After": wait}))
    with through(network, server) as patient:
        assert len(patient.score(pump, plant_rows(3)).t2) == 3
    assert network.times[1] - network.times[0] >= 0.9


@pytest.mark.parametrize(("retry_after", "attempts"), [("0", 2), ("soon", 2), ("86400", 1)])
def test_retries_end(server, retry_after, attempts):
    faults = [httpx.Response(503, headers={"Retry-After": retry_after}) for _ in range(5)]
    with through(network := Network(*faults), server, retries=1) as c, pytest.raises(Unavailable):
        c.models()
    assert len(network.times) == attempts


@pytest.mark.parametrize("status", [200, 302, 404])
def test_a_page_from_something_else_is_a_typed_error(server, pump, status):
    pages = [httpx.Response(status, html="<h1>Sign in</h1>") for _ in range(4)]
    with through(Network(*pages), server) as client:
        for call in (
            client.models,
            lambda: client.export(pump),
            lambda: client.delete("other"),
            lambda: client.score(pump, plant_rows(3)),
        ):
            with pytest.raises(Problem, match="not as pcaserve does"):
                call()
