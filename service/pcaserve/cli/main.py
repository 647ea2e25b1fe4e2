"""The `pcaserve` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from pcaserve.cli.commands import admin, demo, fits, models, rows
from pcaserve.cli.exits import Commands

app = typer.Typer(
    help="PCA as a service: fit, version and score over HTTP.",
    epilog="Commands call the service at PCASERVE_URL, with the key in PCASERVE_KEY.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than all else that help needs
    context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]},
    cls=Commands,
)
for module in (fits, rows, models, demo, admin):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pcaserve {version('pcaserve')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the release.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Most of a short command's time is Python's start and end. httpx would load its own command
    # line, and with it Rich, and the last collection would walk every object of every library.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    atexit.register(gc.freeze)
    app()
