import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.calls import fit, plant_rows, score
from tests.deploy.cluster import KEY, NOBODY, ROOT, as_nobody, client
from tests.deploy.dockerfile import Image
from tests.servers import free_port, wait_until

# It downloads and compiles every dependency.
pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory(prefix="pcaserve-test-image-") as folder:
        Path(folder).chmod(0o755)
        built = Image(Path(folder))
        subprocess.run(["chmod", "-R", "a-w", built.root], check=True)
        subprocess.run(["chmod", "u+w", *built.volumes], check=True)
        yield built


def start(image, command, **environment):
    assert image.user == f"{NOBODY}:{NOBODY}"
    environment = image.environment | {"PCASERVE_HOST": "127.0.0.1"} | environment
    return subprocess.Popen(command, cwd=image.workdir, env=environment, **as_nobody())


def test_the_image_serves_without_root_on_a_read_only_file_system(image):
    assert image.environment["PCASERVE_PORT"] == image.port
    port = str(free_port())

    def is_healthy():
        return start(image, image.health_check, PCASERVE_PORT=port).wait() == 0

    assert not is_healthy()
    service = start(image, image.command, PCASERVE_PORT=port, PCASERVE_WRITE_KEYS=KEY)
    try:
        wait_until(lambda: service.poll() is not None or is_healthy())
        with client(f"http://127.0.0.1:{port}") as http:
            # Large enough to pass through the scratch volume.
            fit(http, "pump", plant_rows(30_000))
            assert score(http, "pump", plant_rows(1) + 100)["anomaly"] == [True]
            assert http.get("/").is_success
            assert http.get("/docs").is_success
    finally:
        service.terminate()
    assert service.wait(60) == 0
    assert (image.root / "data/pcaserve.db").exists()
    assert not list((image.root / "scratch").iterdir())


def test_the_image_holds_the_chosen_extras_and_no_tools(image):
    packages = {path.name for path in image.root.glob("opt/pcaserve/lib/*/site-packages/*")}
    assert {"pcaserve", "opentelemetry"} <= packages
    assert not {"pytest", "uv", "pip", "onnx", "dask"} & packages


def test_the_image_is_built_by_the_makefiles_uv():
    version = re.search(r"UV_VERSION := (\S+)", (ROOT / "Makefile").read_text())[1]
    assert f"uv=={version}" in (ROOT / "Dockerfile").read_text().split()
