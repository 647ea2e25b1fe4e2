import json
import re
import subprocess
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.calls import csv, fit, ok, plant_rows

COMMITTED = Path(__file__).parents[2] / "openapi" / "openapi.json"
CONFIGURATION = Path(__file__).with_name("schemathesis.toml")


def test_the_committed_document_is_current(http):
    assert json.loads(COMMITTED.read_text()) == ok(http.get("/openapi.json")), "run: make openapi"


def test_every_json_body_has_a_schema_and_an_example():
    document = json.loads(COMMITTED.read_text())
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for part in (operation.get("requestBody", {}), *operation["responses"].values()):
                for media_type, body in part.get("content", {}).items():
                    if media_type.endswith(("/json", "+json")):
                        schema = schemas[body["schema"]["$ref"].rpartition("/")[2]]
                        assert {"example", "examples"} & {*body, *schema}, (path, schema["title"])
                        validator = Draft202012Validator(document | body["schema"])
                        for example in schema.get("examples", ()):
                            validator.validate(example)


def test_the_docs_page_needs_no_other_host(http):
    page = http.get("/docs").text
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(files) >= 2
    assert all(file.startswith("/static/") and http.get(file).is_success for file in files)


def test_schemathesis_finds_no_fault(start_server, tmp_path):
    server = start_server()
    fit(server.http, "pump", csv(plant_rows(d=3), ["flow", "pressure", "current"]))
    schemathesis = Path(sys.executable).with_name("schemathesis")
    ran = subprocess.run(
        [schemathesis, "--config-file", CONFIGURATION, "run", f"{server.url}/openapi.json"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout[-20_000:]
    assert not [entry for entry in server.log_entries() if "traceback" in entry]
