"""Runs the `sh` and `python` blocks of the README and the docs, each page against a new service.

A page's blocks run in order and in one folder. Shell blocks share one shell, and Python blocks
one interpreter, so a later block can use an earlier one's variables.
"""

import os
import re
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.servers import environment_without_settings, require_program

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]

# Each runs the file named on a line of its input, and then answers with a line.
SHELL = """
set -e -o pipefail
exec 3<&0 4>&1 </dev/null 1>&2
curl() { [[ $* == *--fail* ]] || set -- --fail "$@"; command curl "$@"; }
head() { command head "$@" && cat >/dev/null; }  # a writer that is cut off would count as failed
while read -r example <&3; do source "$example"; echo >&4; done
"""
PYTHON = """
import sys
from pathlib import Path
answers, sys.stdout, names = sys.stdout, sys.stderr, {"__name__": "__main__"}
for example in map(str.strip, sys.stdin):
    exec(compile(Path(example).read_bytes(), example, "exec"), names)
    print(file=answers, flush=True)
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, start_server, tmp_path):
    require_program("curl")
    text = page.read_text(encoding="utf-8")
    if " jq " in text:
        require_program("jq")
    server = start_server()
    folder, log = tmp_path / "checkout", tmp_path / "output.log"
    (folder / "service/pcaserve").mkdir(parents=True)
    (folder / "service/pcaserve/samples").symlink_to(ROOT / "service/pcaserve/samples")
    (folder / ".venv").symlink_to(sys.prefix)
    environment = environment_without_settings() | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PCASERVE_URL": server.url,
        "ORT_DISABLE_TELEMETRY": "1",
    }
    commands = {
        "sh": [require_program("bash"), "-c", SHELL],
        "python": [sys.executable, "-c", PYTHON],
    }

    with log.open("wb") as output, ExitStack() as running:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": output}
        interpreters = {}
        for language, command in commands.items():
            process = subprocess.Popen(command, cwd=folder, env=environment, text=True, **streams)
            interpreters[language] = running.enter_context(process)
            running.callback(process.kill)
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start()) + 1
            code = re.sub(r"(localhost|127\.0\.0\.1):8000", f"127.0.0.1:{server.port}", block[3])
            (example := tmp_path / f"line-{line}").write_bytes(textwrap.dedent(code).encode())
            process = interpreters[block[2]]
            print(example, file=process.stdin, flush=True)
            if not process.stdout.readline():
                said = log.read_text(errors="replace")[-3000:]
                pytest.fail(f"{page.name}:{line} failed:\n{code}\n{said}", pytrace=False)
