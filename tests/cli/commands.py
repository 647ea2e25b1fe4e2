"""Running the installed command against a service."""

import csv
import io
import json
import os
import pty
import subprocess
from contextlib import suppress

from tests.servers import PCASERVE, environment_without_settings


class Commands:
    def __init__(self, url):
        self.environment = environment_without_settings() | {"PCASERVE_URL": url}

    def start(self, *arguments, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [PCASERVE, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, **pipes | streams)

    def run(self, *arguments, stdin=b"", code=0):
        """Standard output and standard error."""
        process = self.start(*arguments)
        out, errors = process.communicate(stdin)
        assert process.returncode == code, errors.decode()
        assert b"Traceback" not in errors
        return out, errors.decode()

    def json(self, *arguments, **more):
        return json.loads(self.run(*arguments, **more)[0])

    def on_terminal(self, *arguments):
        screen, terminal = pty.openpty()
        with self.start(*arguments, stdin=terminal, stdout=terminal, stderr=terminal):
            os.close(terminal)
            shown = b""
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(screen, 4096):
                    shown += chunk
        os.close(screen)
        return shown.decode()


def column(output, name, kind=float):
    return [kind(row[name]) for row in csv.DictReader(io.StringIO(output.decode()))]
