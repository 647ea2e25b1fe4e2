"""The `pcaserve` command. Each command imports what it needs, so `--help` is quick."""

import typer

from pcaserve.cli import admin, demo, fits, models, rows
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


def main() -> None:
    app()
