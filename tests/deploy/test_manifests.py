"""Compose, Kubernetes and Prometheus files, each read by its own tool."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from pcaserve.settings import Settings
from tests.calls import fit, plant_rows, score
from tests.deploy.cluster import DEPLOY, ROOT
from tests.servers import require_program

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "PCASERVE_WRITE_KEYS": "a-key"}
ALERTS = DEPLOY / "prometheus/alerts.yml"


def run(program, *arguments, **options):
    command = [require_program(program, Path(sys.executable).parent), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_config(environment):
    files = ("--file", DEPLOY / "compose.yaml", "--env-file", "/dev/null")
    return run("docker-compose", *files, "config", "--format=json", env=environment)


def longest_drain(environment):
    """Also shows that the service knows every one of these settings, and takes its value."""
    ours = {k: v for k, v in environment.items() if k.startswith("PCASERVE_")}
    settings = Settings(**{k.removeprefix("PCASERVE_").lower(): v for k, v in ours.items()})
    return settings.drain_delay_seconds + 2 * settings.drain_seconds


def test_compose_runs_the_replicas_that_nginx_names():
    services = json.loads(output(compose_config(SECRETS)))["services"]
    upstreams = set(re.findall(r"server ([\w-]+):8000", (DEPLOY / "nginx.conf").read_text()))
    assert upstreams == services.keys() - {"nginx", "postgres"}
    for replica in map(services.get, upstreams):
        minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", replica["stop_grace_period"]).groups()
        assert 60 * int(minutes or 0) + int(seconds) > longest_drain(replica["environment"])
        assert replica["read_only"]
    published = [port["host_ip"] for each in services.values() for port in each.get("ports", ())]
    assert published == ["127.0.0.1"]


@pytest.mark.parametrize("absent", SECRETS)
def test_compose_has_no_default_secret(absent):
    result = compose_config({k: v for k, v in SECRETS.items() if k != absent})
    assert result.returncode
    assert absent in result.stderr


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path_factory.mktemp("kustomize") / "base")
    shutil.copy(folder / "secrets.env.example", folder / "secrets.env")
    output(run("kustomize", "build", folder, "--output", folder / "all.yaml"))
    return folder / "all.yaml"


@pytest.fixture(scope="module")
def objects(manifests):
    return {each["kind"]: each for each in yaml.safe_load_all(manifests.read_text())}


def test_kubernetes_objects_pass_strict_validation(manifests, objects):
    report = output(run("kubernetes-validate", "--strict", manifests))
    # A kind that it has no schema for is only a warning.
    assert report.count("passed for resource") == len(objects) == 6


def test_pods_get_their_settings_and_time_to_drain(objects):
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    sources = [ref["name"] for each in pod["containers"][0]["envFrom"] for ref in each.values()]
    assert sources == [objects[kind]["metadata"]["name"] for kind in ("ConfigMap", "Secret")]
    environment = objects["ConfigMap"]["data"] | objects["Secret"]["data"]
    assert pod["terminationGracePeriodSeconds"] > longest_drain(environment)
    assert pod["enableServiceLinks"] is False
    assert not any(objects["Secret"]["data"].values())


def test_the_service_and_the_budget_select_the_pods(objects):
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels


def test_every_alert_fires_when_it_should():
    folder = ALERTS.parent
    output(run("promtool", "check", "config", "--syntax-only", "prometheus.yml", cwd=folder))
    output(run("promtool", "test", "rules", "alerts.test.yml", cwd=folder))
    tested = re.findall(r"- alertname: (\w+)", (folder / "alerts.test.yml").read_text())
    assert set(tested) == set(re.findall(r"- alert: (\w+)", ALERTS.read_text()))


def test_alerts_and_the_guide_name_the_metrics_that_exist(http, name):
    fit(http, name)
    score(http, name, plant_rows(1))
    families = list(text_string_to_metric_families(http.get("/metrics").text))
    samples = [sample for family in families for sample in family.samples]
    for metric, selector in re.findall(r"(pcaserve_\w+)(\{.*\})?", ALERTS.read_text()):
        series = [sample.labels for sample in samples if sample.name == metric]
        assert series, metric
        assert set(re.findall(r"(\w+)=", selector)) <= series[0].keys()
        for route in re.findall(r'route="(.*?)"', selector):
            assert route in {labels["route"] for labels in series}

    guide = (ROOT / "docs/operations.md").read_text()
    listed = {each.removesuffix("_total") for each in re.findall(r"`(pcaserve_\w+)`", guide)}
    assert listed == {family.name for family in families if not family.name.endswith("_created")}
