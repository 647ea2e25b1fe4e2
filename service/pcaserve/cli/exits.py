"""How a command ends: with one line on standard error and a code that scripts can act on."""

import os
import sys
from enum import IntEnum
from typing import Any

import typer
from typer.core import TyperGroup

from pcaserve.cli.output.terminal import note
from pcaserve.errors import ServiceError


class Exit(IntEnum):
    """Typer itself gives 2 for wrong usage and 130 for Ctrl-C."""

    FAILED = 1
    REFUSED = 3
    NOT_FOUND = 4
    CONFLICT = 5
    DENIED = 6
    UNAVAILABLE = 7
    SKIPPED_LINES = 8
    ANOMALIES = 9
    CLOSED_PIPE = 141  # what a shell reports for SIGPIPE


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes again as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(Exit.CLOSED_PIPE) from None
        except (typer.Exit, typer.Abort, typer.TyperException):
            raise
        except Exception as error:
            code, message = _explain(error)
            note(f"pcaserve: {message}")
            raise typer.Exit(code) from None


def _explain(error: Exception) -> tuple[Exit, str]:
    from pcaserve import client
    from pcaserve.client.errors import problem

    if isinstance(error, ServiceError):
        error = problem(error.status, error.code, error.detail)
    match error:
        case client.InvalidRequest() if error.code != "invalid_setting":
            return Exit.REFUSED, error.detail
        case client.NotFound():
            return Exit.NOT_FOUND, error.detail
        case client.Conflict():
            return Exit.CONFLICT, error.detail
        case client.AccessDenied(status=401):
            return Exit.DENIED, "The service needs a valid key. Put one in PCASERVE_KEY."
        case client.AccessDenied():
            return Exit.DENIED, error.detail
        case client.Unavailable():
            return Exit.UNAVAILABLE, error.detail
        case client.ConnectionFailed():
            return Exit.UNAVAILABLE, f"{error} Start it with `pcaserve serve`, or give --url."
        case client.Error():
            return Exit.FAILED, str(error)
        case OSError(filename=str()):
            return Exit.FAILED, f"{error.filename}: {error.strerror}."
        case OSError():
            return Exit.FAILED, f"{error.strerror or error}."
    raise error
