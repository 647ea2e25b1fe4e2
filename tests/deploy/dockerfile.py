"""Carries out a Dockerfile's steps without a container engine.

A folder stands for the image's root, and the host's Python for the base image's.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

from tests.deploy.cluster import NOBODY, ROOT, as_nobody
from tests.servers import require_program

_IMAGE_PATH = re.compile(r"(?<![\w./])/(?:opt|build|data|scratch)\b")
# How this host reaches its package index.
_INHERITED = re.compile(r"(PIP_|SSL_|UV_.*INDEX).*|.*_(PROXY|CA_BUNDLE)", re.IGNORECASE)


def instructions():
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    return [line.split(maxsplit=1) for line in text.splitlines() if line]


class Image:
    """The last stage, once built. An instruction that it has no method for is an error."""

    def __init__(self, folder):
        self.root = folder / "root"
        self._folder = folder
        self._stage = None
        self._base = folder / "base"
        self._base.mkdir()
        # Another user may be unable to reach a Python that root installed for itself.
        python = require_program("/usr/bin/python3") if as_nobody() else sys.executable
        (self._base / "python").symlink_to(Path(python).resolve())
        for keyword, rest in instructions():
            rooted = _IMAGE_PATH.sub(lambda path: f"{self.root}{path[0]}", rest)
            getattr(self, f"_{keyword.lower()}")(rooted)

    def _from(self, rest):
        # Each stage is built at the same path, since scripts hold their interpreter's.
        if self._stage:
            self.root.rename(self._folder / self._stage)
        self._stage = rest.partition(" AS ")[2]
        self.root.mkdir()
        self.workdir, self.user, self._arguments = self.root, "0:0", {}
        self.environment = {"PATH": f"{self._base}:/usr/bin:/bin"}

    def _arg(self, rest):
        self._arguments |= self._assignments(rest)

    def _env(self, rest):
        self.environment |= self._assignments(rest)

    def _workdir(self, rest):
        self.workdir = self._inside(rest)
        self.workdir.mkdir(parents=True, exist_ok=True)

    def _copy(self, rest):
        *sources, target = rest.split()
        if sources[0].startswith("--from="):
            stage = self._folder / sources[0].removeprefix("--from=")
            built = stage / Path(sources[1]).relative_to(self.root)
            self._inside(target).parent.mkdir(parents=True, exist_ok=True)
            built.rename(self._inside(target))
            return
        for source in sources:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().splitlines()
            if (ROOT / source).is_dir():
                caches = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / source, self._inside(target), ignore=caches)
            else:
                shutil.copy(ROOT / source, self._inside(target))

    def _run(self, rest):
        if not as_nobody():
            rest = rest.replace(f"{NOBODY}:{NOBODY}", f"{os.getuid()}:{os.getgid()}")
        inherited = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k)}
        environment = inherited | self._arguments | self.environment
        subprocess.run(rest, shell=True, cwd=self.workdir, env=environment, check=True)

    def _volume(self, rest):
        self.volumes = [self._inside(path) for path in json.loads(rest)]

    def _user(self, rest):
        self.user = rest

    def _expose(self, rest):
        self.port = rest

    def _healthcheck(self, rest):
        self.health_check = json.loads(rest.partition(" CMD ")[2])

    def _cmd(self, rest):
        self.command = json.loads(rest)

    def _assignments(self, rest):
        pairs = (word.split("=", 1) for word in shlex.split(rest))
        return {name: Template(value).substitute(self.environment) for name, value in pairs}

    def _inside(self, path):
        assert (self.workdir / path).is_relative_to(self.root), f"{path} is outside the image"
        return self.workdir / path
