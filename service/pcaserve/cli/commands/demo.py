"""A service to try things on."""

import os
import shlex
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import typer

from pcaserve.cli.parameters import Port

if TYPE_CHECKING:
    from pcaserve.settings import Settings

commands = typer.Typer()

_SAMPLES = Path(__file__).parents[2] / "samples"


@commands.command()
def demo(port: Port = None) -> None:
    """Run a throwaway service with a sample model, `pump`."""
    from pcaserve.cli import server
    from pcaserve.operations.runtime.resources import thread_environment

    os.environ.update(thread_environment(1))  # before the fit loads BLAS into the server's process
    with TemporaryDirectory(prefix="pcaserve-demo-") as folder:
        database_url = f"sqlite:///{Path(folder, 'demo.db')}"
        settings = server.load_settings(host="127.0.0.1", port=port, database_url=database_url)
        _add_sample_model(settings, Path(folder))
        leak = shlex.quote(str(_SAMPLES / "pump-leak.csv"))
        url = f" --url http://127.0.0.1:{settings.port}" if settings.port not in (0, 8000) else ""
        print(
            "The model `pump` knows a healthy pump. Nothing is kept after Ctrl-C.\n"
            "Open the address below in a browser, or find a leak from another terminal:\n\n"
            f"  pcaserve score pump {leak}{url}\n"
        )
        server.run(settings)


def _add_sample_model(settings: "Settings", scratch: Path) -> None:
    from pcaserve.formats.body import Body, Limits
    from pcaserve.formats.media import CSV
    from pcaserve.operations.options import FitOptions
    from pcaserve.operations.runtime.uploads import Upload
    from pcaserve.operations.runtime.workers import ignore_progress
    from pcaserve.operations.training import fits
    from pcaserve.store import versions
    from pcaserve.store.database import Database

    upload = Upload(Body((_SAMPLES / "pump.csv").read_bytes(), CSV), Limits.of(settings), scratch)
    made = fits.fit(FitOptions(description="A simulated pump"), upload, ignore_progress)
    with closing(Database(settings.database_url.get_secret_value())) as database:
        database.migrate()
        versions.add_version(database, "pump", made.contents, "fit")
