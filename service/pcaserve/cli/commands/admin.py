"""Commands for whoever operates the service."""

import json
import os
from contextlib import closing
from typing import Annotated

import typer

from pcaserve.cli.parameters import Port
from pcaserve.errors import Unavailable

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Default: PCASERVE_HOST, or 127.0.0.1.")] = None,
    port: Port = None,
    workers: Annotated[int | None, typer.Option(help="Default: PCASERVE_WORKERS, or 1.")] = None,
) -> None:
    """Run the service."""
    from pcaserve.cli import server

    server.run(server.load_settings(host=host, port=port, workers=workers))


@commands.command()
def copy_registry(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A database URL, such as sqlite:///pcaserve.db.")
    ],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The URL of an empty database.")],
) -> None:
    """Copy all versions, aliases and history to an empty database."""
    from pcaserve.store import transfer
    from pcaserve.store.database import Database

    os.umask(0o077)  # a SQLite file holds training rows
    with closing(Database(source)) as old, closing(Database(target)) as new:
        try:
            counts = transfer.copy_registry(old, new)
        except Unavailable as error:
            detail = f"Nothing was copied: {' '.join((old.failure or new.failure).split())}."
            raise Unavailable(error.code, detail) from error
    print(f"Copied {counts['versions']} versions and {counts['aliases']} aliases.")


@commands.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from pcaserve.api.reference.openapi import openapi_document
    from pcaserve.api.routes import ROUTES

    print(json.dumps(openapi_document(ROUTES), indent=2, ensure_ascii=False))
