"""Virtual environments for the peers, whose requirements conflict with the project's lock."""

import hashlib
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness.run import ROOT
from tests.servers import environment_without_settings

_HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pcaserve-benchmarks"


def _as_ours(*names):
    return [f"{name}=={version(name)}" for name in names]


_SERVING = _as_ours("numpy", "orjson", "uvicorn", "uvloop", "httptools")
REQUIREMENTS = {
    "kserve": ["kserve==0.21.0", *_SERVING],
    "mlserver": ["mlserver==1.7.1", *_SERVING],
    "analysis": [
        "pyod==3.6.10",
        "process-improve==2.2.0",
        "matplotlib==3.11.2",
        *_as_ours("numpy", "scikit-learn"),
    ],
}


class NotInstalled(Exception):
    pass


def python_of(name):
    """The environment's interpreter. The first call installs it."""
    requirements = REQUIREMENTS[name]
    digest = hashlib.sha256(repr([sys.version, requirements]).encode()).hexdigest()[:8]
    folder = _HOME / f"{name}-{digest}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        uv = shutil.which("uv", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        for step in (
            ["venv", "--clear", "--python", sys.executable, folder],
            ["pip", "install", "--python", python, *requirements],
        ):
            done = subprocess.run([uv or "uv", *step], capture_output=True, text=True)
            if done.returncode:
                reason = " ".join(done.stderr.split())[-300:]
                raise NotInstalled(f"{requirements[0]} could not be installed: {reason}")
        finished.touch()
    return python


def variables():
    """For any process that is timed. Without cached bytecode, a start would time the compiler."""
    return environment_without_settings() | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}


def run_module(name, module, *arguments):
    environment = variables() | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([python_of(name), "-m", module, *arguments], env=environment, check=True)
