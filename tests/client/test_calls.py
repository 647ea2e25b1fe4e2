"""The routes beside scoring, through both clients."""

import asyncio

import httpx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcaserve import client as api
from tests.calls import SAMPLES, plant_rows


def assert_typed(record, but=()):
    """The reply has every attribute that its class declares."""
    assert set(type(record).__annotations__) - set(but) <= set(record.json)
    return record


def test_the_life_of_a_model(client, normal, name, tmp_path):
    shares = []
    assert assert_typed(client.dry_run(name, normal, exclude=["flow"])).n_features == 5
    first = client.fit(name, normal[:500], tag={"site": "north"}, progress=shares.append)
    assert (assert_typed(first).ref, first.options["tag"]) == (f"{name}@1", ["site:north"])
    assert (shares[-1], shares) == (1, sorted(shares))
    assert client.update(name, normal[500:]).n_samples == 1000
    assert client.calibrate(name, normal, false_alarm_rate=0.1).parent == 2
    assert assert_typed(client.promote(name, np.int64(1), expected_version=None)).version == 1
    with pytest.raises(api.Conflict):
        client.promote(name, 3, expected_version=2)
    assert client.describe(name).created_at == first.created_at
    assert assert_typed(client.parameters(name, include="covariance")).covariance.shape == (6, 6)
    assert assert_typed(client.sample(name)).rows.tolist() == list(range(500))
    assert name in [assert_typed(entry).model for entry in client.models()]
    assert "extras" in assert_typed(client.info()).json

    (path := tmp_path / "model").write_bytes(client.export(name))
    copy = client.import_model(name, path, description="a copy")
    assert (client.score(copy.ref, normal).t2 == client.score(first.ref, normal).t2).all()
    client.delete(f"{name}@2")
    assert [each.version for each in client.versions(name)] == [1, 3, 4]
    client.delete_alias(name, "production")
    client.delete(name)
    assert assert_typed(client.history(name)[-1]).action == "delete_model"
    with pytest.raises(api.NotFound) as caught:
        client.describe(name)
    assert (caught.value.status, caught.value.code) == (404, "model_not_found")


def test_lists_follow_their_pages(client, server, name):
    def two_a_page(request):
        request.url = request.url.copy_set_param("limit", 2)

    for _ in range(3):
        client.fit(name, plant_rows(20))
    with api.Client(server.url, event_hooks={"request": [two_a_page]}, trust_env=False) as paged:
        assert [each.version for each in paged.versions(name)] == [1, 2, 3]


def test_jobs(client, name):
    job = assert_typed(client.start_fit(name, plant_rows()))
    assert client.wait(job).version == 1
    assert client.job(job.id).status == "succeeded"
    with pytest.raises(api.InvalidRequest, match="n_components"):
        client.fit(name, plant_rows(), n_components=7)
    with pytest.raises(api.InvalidRequest, match="Did you mean 'whiten'"):
        client.fit(name, plant_rows(), witen=True)


def test_an_interrupted_fit_is_cancelled(start_server):
    def interrupt(done):
        raise KeyboardInterrupt

    # A fresh service has yet to start its worker process, so the fit is still under way.
    jobs = []
    hooks = {"response": [lambda response: jobs.append(response.headers.get("location"))]}
    with api.Client(start_server().url, event_hooks=hooks, trust_env=False) as client:
        with pytest.raises(KeyboardInterrupt):
            client.fit("pump", plant_rows(), progress=interrupt)
        with pytest.raises(api.JobCancelled):
            client.wait(client.job(jobs[0].rpartition("/")[2]))
        assert client.models() == []


def test_a_map_keeps_the_index(client, pump, leak):
    places = client.map(pump, leak[:60], method="tsne")
    assert places.index.equals(leak.index[:60])
    assert np.isfinite(places[["x", "y"]].to_numpy()).all()


@pytest.mark.parametrize("alias", ["..", ".", "", "../versions/1"])
def test_no_name_leads_to_another_route(client, pump, alias):
    name = pump.partition("@")[0]
    for call in (
        lambda: client.delete_alias(name, alias),
        lambda: client.delete(f"{name}@{alias}"),
    ):
        with pytest.raises(api.InvalidRequest):
            call()
    assert client.describe(pump).version == 1


def test_the_async_client_gives_the_same(client, server, leak, name, small_pieces, tmp_path):
    async def use():
        async with api.AsyncClient(server.url, trust_env=False) as service:
            made = await service.fit(name, SAMPLES / "pump.csv", temporal=True)
            with pytest.raises(api.NotFound):
                await service.describe(f"{name}@9")
            with (tmp_path / "reply.csv").open("wb") as target:
                await service.forward("score", name, api.File(SAMPLES / "pump.csv"), target)
            series = service.series(made.ref)
            return await asyncio.gather(service.score(name, leak), series.score(leak))

    for found in asyncio.run(use()):
        assert_allclose(found.anomaly_score, client.score(name, leak).anomaly_score)
    assert len((tmp_path / "reply.csv").read_text().splitlines()) == 1001


def test_keys_are_sent_and_never_shown(start_server, monkeypatch):
    server, secret = start_server(write_keys="w" * 32), "s3cret" * 6
    monkeypatch.setenv("PCASERVE_URL", server.url)
    monkeypatch.setenv("PCASERVE_KEY", "w" * 32 + "\n")
    with api.Client(trust_env=False) as client:
        assert client.models() == []
    server.stop()

    shown = []
    with_password = server.url.replace("://", f"://user:{secret}@")
    for url, key in [(with_password, secret), (None, f"{secret}\nx"), (f"x:{secret}@h", "")]:
        with pytest.raises(api.Error) as caught:  # noqa: PT012
            shown.append(repr(client := api.Client(url, key, retries=0, trust_env=False)))
            client.models()
        shown.append(repr(caught.value) + repr(caught.value.__cause__))
    assert secret not in "".join(shown)


@pytest.mark.parametrize("text", ["a\nb", "é", "a "])
def test_what_no_header_can_carry_is_refused(client, pump, name, text):
    with pytest.raises(api.InvalidRequest, match="Pcaserve-State"):
        client.score(pump, plant_rows(1), state=text)
    with pytest.raises(api.InvalidRequest, match="Idempotency-Key"):
        client.fit(name, plant_rows(), idempotency_key=text)


def test_a_url_may_have_a_path_prefix():
    asked = []

    def proxy(request):
        asked.append(str(request.url))
        return httpx.Response(204)

    with api.Client(
        "http://127.0.0.1:9/pca/", transport=httpx.MockTransport(proxy), trust_env=False
    ) as client:
        client.delete("pump@3")
    assert asked == ["http://127.0.0.1:9/pca/v1/models/pump/versions/3"]


def test_a_wrong_key_is_denied(start_server):
    url = start_server(write_keys="w" * 32).url
    with api.Client(url, "guess", trust_env=False) as client, pytest.raises(api.AccessDenied):
        client.models()
