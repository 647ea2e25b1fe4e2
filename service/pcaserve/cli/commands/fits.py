"""Commands that make a version."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcaserve.cli.output.descriptions import show_reading, show_version
from pcaserve.cli.output.terminal import progress_bar
from pcaserve.cli.parameters import AsJson, InputType, Name, Ref, Source, Url, connect, with_options

if TYPE_CHECKING:
    from pcaserve.client import Description

commands = typer.Typer()


@commands.command(cls=with_options("FitOptions"))
def fit(
    context: typer.Context,
    name: Name,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE",
            help="A file, or - for standard input. With --scheduler: files or quoted patterns.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how the table would be read.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster: tcp://…")
    ] = None,
    input_type: InputType = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Fit a model's next version."""
    from pcaserve.cli.inputs import whole_file

    source, *others = sources or ["-"]
    if scheduler and (dry_run or source == "-"):
        raise typer.BadParameter("a cluster takes files, and has no --dry-run")
    if others and not scheduler:
        raise typer.BadParameter("several files need --scheduler; or fit one, then `update`")
    with connect(url) as client:
        if scheduler:
            from pcaserve.cli.cluster import fit_on_cluster

            parts = [source, *others]
            made = fit_on_cluster(client, name, parts, input_type, scheduler, context.obj)
            show_version(made, as_json, is_new=True)
        elif dry_run:
            with whole_file(source, input_type) as file:
                show_reading(client.dry_run(name, file, **context.obj), as_json)
        else:
            _make(client.fit, name, source, input_type, context.obj, as_json)


@commands.command(cls=with_options("UpdateOptions"))
def update(
    context: typer.Context,
    ref: Ref,
    source: Source = "-",
    input_type: InputType = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Make a version from an earlier one's rows plus these."""
    with connect(url) as client:
        _make(client.update, ref, source, input_type, context.obj, as_json)


@commands.command(cls=with_options("CalibrateOptions"))
def calibrate(
    context: typer.Context,
    ref: Ref,
    source: Source = "-",
    input_type: InputType = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Make a version with limits from these normal rows."""
    with connect(url) as client:
        _make(client.calibrate, ref, source, input_type, context.obj, as_json)


def _make(
    method: Callable[..., "Description"],
    ref: str,
    source: str,
    input_type: str | None,
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from pcaserve.cli.inputs import whole_file

    with whole_file(source, input_type) as file, progress_bar("Uploading", "Fitting") as progress:
        made = method(ref, file, progress=progress, **options)
    show_version(made, as_json, is_new=True)
