"""The guide's commands for backups and for the move to PostgreSQL, run as they are written."""

import os
import re
import subprocess
from pathlib import Path

from tests.calls import fit, ok, plant_rows, promote, score
from tests.deploy.cluster import ROOT
from tests.servers import PCASERVE, environment_without_settings


def follow_the_guide(heading, folder, postgres, **variables):
    guide = (ROOT / "docs/operations.md").read_text()
    section = re.search(rf"(?ms)^#+ {heading}\n(.*?)(^#|\Z)", guide)[1]
    commands = re.findall(r"(?m)^\$ (.*)", section)
    assert commands
    path = os.pathsep.join([str(Path(PCASERVE).parent), str(postgres.programs), os.environ["PATH"]])
    environment = environment_without_settings() | variables | {"PATH": path}
    for command in commands:
        subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)


def fill(http):
    """A registry with an alias, and a newest version that is gone."""
    for seed in range(3):
        fit(http, "pump", plant_rows(seed=seed))
    ok(promote(http, "pump", 1))
    ok(http.delete("/v1/models/pump/versions/3"), 204)


def contents(http):
    pages = ("", "/pump/versions", "/pump/history", "/pump@2/parameters", "/pump@2/sample")
    return [ok(http.get(f"/v1/models{page}")) for page in pages], score(http, "pump", plant_rows(5))


def check_same_registry(original, copy):
    assert contents(copy.http) == contents(original.http)
    assert fit(copy.http, "pump")["version"] == 4


def test_a_running_postgres_registry_is_backed_up_and_restored(postgres, start_server, tmp_path):
    urls = {"PCASERVE_DATABASE_URL": postgres.new_database(), "EMPTY": postgres.new_database()}
    original = start_server(database_url=urls["PCASERVE_DATABASE_URL"])
    fill(original.http)
    follow_the_guide("PostgreSQL", tmp_path, postgres, **urls)
    check_same_registry(original, start_server(database_url=urls["EMPTY"]))


def test_a_running_sqlite_registry_is_backed_up_and_moved(postgres, start_server):
    original, empty = start_server(), postgres.new_database()
    fill(original.http)
    follow_the_guide("SQLite", original.folder, postgres)
    check_same_registry(
        original, start_server(database_url=f"sqlite:///{original.folder}/backup.db")
    )
    follow_the_guide("Moving to PostgreSQL", original.folder, postgres, EMPTY=empty)
    check_same_registry(original, start_server(database_url=empty))
