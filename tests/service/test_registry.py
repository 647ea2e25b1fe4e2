"""Versions, aliases, history and deletion, on both databases and with two workers."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
import sqlalchemy as sa

from tests.calls import fit, ok, plant_rows, post, problem, promote, score
from tests.servers import Server, wait_until

ROW = plant_rows(1)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def registry_url(request, tmp_path_factory):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path_factory.mktemp('registry') / 'registry.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="module")
def http(registry_url, tmp_path_factory):
    """A new connection for each request, so that requests meet both workers."""
    server = Server(
        tmp_path_factory.mktemp("workers"), database_url=registry_url, workers=2
    ).start()
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=120) as client:
        yield client
    assert server.stop() == 0


def versions_served(http, ref):
    return {score(http, ref, ROW)["version"] for _ in range(6)}


def everything(http, path):
    items = []
    while path:
        page = ok(http.get(path))
        items += page["items"]
        path = page["next"]
    return items


def test_a_bare_name_is_the_newest_until_a_version_is_promoted(http, name):
    for version in (1, 2):
        fit(http, name)
        assert versions_served(http, name) == {version}
    ok(promote(http, name, 1))
    fit(http, name)

    assert versions_served(http, name) == versions_served(http, f"{name}%40production") == {1}
    assert versions_served(http, f"{name}@latest") == {3}
    assert versions_served(http, f"{name}@2") == {2}
    assert ok(http.get(f"/v1/models/{name}"))["aliases"] == ["production"]
    ok(http.delete(f"/v1/models/{name}/aliases/production"), 204)
    assert versions_served(http, name) == {3}


def test_what_does_not_exist_says_so(http, name):
    problem(post(http, f"{name}/score", ROW), 404, "model_not_found")
    problem(promote(http, name, 1), 404, "model_not_found")
    problem(http.get(f"/v1/models/{name}/versions"), 404, "model_not_found")
    fit(http, name)
    problem(post(http, f"{name}@2/score", ROW), 404, "version_not_found")
    problem(promote(http, name, 2), 404, "version_not_found")
    problem(post(http, f"{name}@staging/score", ROW), 404, "alias_not_found")
    problem(http.delete(f"/v1/models/{name}/aliases/staging"), 404, "alias_not_found")


@pytest.mark.parametrize(
    "body", ["", "[]", "{}", '{"version": "1"}', '{"version": true}', '{"versoin": 1}']
)
def test_a_bad_alias_move(http, body):
    response = http.put("/v1/models/m/aliases/production", content=body)
    assert "version" in problem(response, 422 if body else 400)


def test_compare_and_swap_lets_one_of_many_win(http, name):
    for _ in range(3):
        fit(http, name)
    problem(promote(http, name, 1, alias="latest"), 422)
    problem(promote(http, name, 1, expected_version=2), 409, "alias_moved")
    ok(promote(http, name, 1, expected_version=None))
    problem(promote(http, name, 2, expected_version=None), 409)

    with ThreadPoolExecutor(8) as pool:
        moves = list(
            pool.map(lambda n: promote(http, name, 2 + n % 2, expected_version=1), range(8))
        )

    assert sorted(move.status_code for move in moves) == [200] + [409] * 7
    (winner,) = (move.json() for move in moves if move.is_success)
    assert winner["previous_version"] == 1
    assert versions_served(http, name) == {winner["version"]}


def test_deletion_spares_aliased_versions_and_never_frees_a_number(http, name):
    for _ in range(3):
        fit(http, name)
    ok(promote(http, name, 1, alias="keep"))
    versions_served(http, name)

    assert "'keep'" in problem(http.delete(f"/v1/models/{name}/versions/1"), 409, "alias_in_use")
    problem(http.delete(f"/v1/models/{name}"), 409, "alias_in_use")
    problem(http.delete(f"/v1/models/{name}@2"), 422, "invalid_name")
    ok(http.delete(f"/v1/models/{name}/versions/3"), 204)
    assert versions_served(http, name) == {2}
    problem(post(http, f"{name}@3/score", ROW), 404)
    ok(http.delete(f"/v1/models/{name}/aliases/keep"), 204)
    ok(http.delete(f"/v1/models/{name}"), 204)
    problem(post(http, f"{name}/score", ROW), 404)
    assert fit(http, name)["version"] == 4

    history = everything(http, f"/v1/models/{name}/history?limit=3")
    assert [(event["action"], event["version"]) for event in history] == [
        *(("fit", 1), ("fit", 2), ("fit", 3), ("set_alias", 1), ("delete_version", 3)),
        *(("delete_alias", None), ("delete_model", None), ("fit", 4)),
    ]


def test_fifty_concurrent_fits_give_fifty_versions(http, name):
    with ThreadPoolExecutor(50) as pool:
        made = list(pool.map(lambda seed: fit(http, name, plant_rows(seed=seed)), range(50)))

    made.sort(key=lambda description: description["version"])
    assert [description["version"] for description in made] == list(range(1, 51))
    assert everything(http, f"/v1/models/{name}/versions?limit=7") == made


def test_models_are_listed_in_pages(http, name):
    names = [f"{name}-{letter}" for letter in "abc"]
    for each in reversed(names):
        fit(http, each)
    ok(promote(http, names[0], 1))
    listed = [entry for entry in everything(http, "/v1/models?limit=2") if entry["model"] in names]

    assert [entry["model"] for entry in listed] == names
    assert listed[0]["aliases"] == {"production": 1}


def test_an_idempotency_key_gives_one_version(http, name):
    def send(route, rows, key, **options):
        # Each form gets a fresh boundary, as a retry's would.
        files = {"file": ("rows.json", f'{{"rows": {rows.tolist()}}}')}
        path = f"/v1/models/{name}/{route}"
        return http.post(path, files=files, params=options, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda _: ok(send("versions", plant_rows(), "k"), 201), range(4)))

    assert made == [ok(send("versions", plant_rows(), "k"), 201)] * 4
    problem(send("versions", plant_rows(seed=1), "k"), 422, "idempotency_key_reused")
    problem(send("versions", plant_rows(), "k", whiten=True), 422, "idempotency_key_reused")
    assert [ok(send("update", plant_rows(), "u"), 201)["version"] for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("column", ["arrays", "facts"])
def test_a_damaged_version_fails_alone(http, registry_url, name, column):
    fit(http, name)
    fit(http, name)
    engine = sa.create_engine(registry_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        damage = sa.text(
            f"UPDATE versions SET {column} = :junk WHERE model = :name AND version = 1"
        )
        connection.execute(damage, {"junk": secrets.token_bytes(100), "name": name})
    engine.dispose()

    assert f"{name}@1" in problem(post(http, f"{name}@1/score", ROW), 500, "damaged_version")
    assert versions_served(http, name) == {2}
    assert [each["version"] for each in everything(http, f"/v1/models/{name}/versions")] == [1, 2]
    ok(http.delete(f"/v1/models/{name}/versions/1"), 204)


def test_every_answered_version_survives_kill_9(start_server):
    server, answered = start_server(workers=2), {}

    def keep_fitting(seed):
        with suppress(httpx.TransportError), httpx.Client(base_url=server.url, timeout=60) as http:
            for turn in range(500):
                made = fit(http, "pump", plant_rows(seed=seed * 1000 + turn))
                answered[made["version"]] = made["explained_variance"]

    for _ in range(2):
        fitters = [threading.Thread(target=keep_fitting, args=(seed,)) for seed in range(6)]
        goal = len(answered) + 12
        for fitter in fitters:
            fitter.start()
        wait_until(lambda goal=goal: len(answered) >= goal, seconds=120)
        server.kill()
        for fitter in fitters:
            fitter.join()
        server.start()

    listed = everything(server.http, "/v1/models/pump/versions")
    assert answered.items() <= {v["version"]: v["explained_variance"] for v in listed}.items()
    for description in listed:
        assert score(server.http, f"pump@{description['version']}", ROW)["anomaly"] == [False]


def test_a_small_cache_still_serves_every_version(start_server):
    http = start_server(cache_bytes=1).http
    for seed in range(3):
        fit(http, "pump", plant_rows(seed=seed))
    scores = [score(http, f"pump@{version}", ROW)["t2"][0] for version in (1, 2, 3, 1)]

    assert len(set(scores)) == 3
    assert "pcaserve_cache_versions 1.0" in http.get("/metrics").text
