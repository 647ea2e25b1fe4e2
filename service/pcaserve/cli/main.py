"""The `pcaserve` command."""

import sys

import typer

from pcaserve.cli import admin
from pcaserve.errors import ServiceError

app = typer.Typer(
    help="PCA as a service: fit, version and score over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(admin.commands)


def main() -> None:
    try:
        app()
    except ServiceError as error:
        sys.exit(f"pcaserve: {error.detail}")
