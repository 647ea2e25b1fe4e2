"""Commands that turn rows into results."""

import gc
import sys
from functools import partial
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pcaserve.cli.exits import Exit
from pcaserve.cli.output.terminal import progress_bar
from pcaserve.cli.parameters import InputType, Ref, Source, Url, connect, with_options
from pcaserve.errors import Invalid

if TYPE_CHECKING:
    from pcaserve.client.batches import Operation

commands = typer.Typer()

# With growing pauses, a pipe outlasts about a minute without the service.
_PIPE_RETRIES = 12
# Rows make many small objects and no cycles. By default, collections would take half the time.
_OBJECTS_PER_COLLECTION = 200_000

_Format = Annotated[
    Literal["csv", "json", "table"] | None,
    typer.Option(help="json is one object a line. Default: table on a terminal, else csv."),
]
_Header = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Name the columns of piped lines as this CSV file does."),
]


@commands.command(cls=with_options("ScoreOptions"))
def score(
    context: typer.Context,
    ref: Ref,
    source: Source = "-",
    format: _Format = None,
    fail_on_anomaly: Annotated[
        bool, typer.Option("--fail-on-anomaly", help="Exit with 9 if any row is flagged.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Score a pipe by whichever version REF moves to.")
    ] = False,
    header: _Header = None,
    input_type: InputType = None,
    url: Url = None,
) -> None:
    """Flag anomalous rows, from a file or a live pipe."""
    options = context.obj
    _run("score", ref, source, format, header, input_type, url, options, follow, fail_on_anomaly)


@commands.command(cls=with_options("ProjectOptions"))
def project(
    context: typer.Context,
    ref: Ref,
    source: Source = "-",
    format: _Format = None,
    header: _Header = None,
    input_type: InputType = None,
    url: Url = None,
) -> None:
    """Write each row's component scores."""
    _run("project", ref, source, format, header, input_type, url, context.obj)


@commands.command()
def reconstruct(
    ref: Ref,
    source: Source = "-",
    format: _Format = None,
    header: _Header = None,
    input_type: InputType = None,
    url: Url = None,
) -> None:
    """Write the rows as the model sees them, with gaps filled."""
    _run("reconstruct", ref, source, format, header, input_type, url, {})


def _run(
    operation: "Operation",
    ref: str,
    source: str,
    format: str | None,
    header: str | None,
    input_type: str | None,
    url: str | None,
    options: dict[str, Any],
    follow: bool = False,
    fail_on_anomaly: bool = False,
) -> None:
    from pcaserve.cli import inputs
    from pcaserve.cli.live.stream import LINE_TYPES, Stream
    from pcaserve.cli.output.results import Output
    from pcaserve.formats.media import CSV

    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    output = Output(format or ("table" if sys.stdout.isatty() else "csv"), fail_on_anomaly)
    kind, skipped = inputs.content_type(source, input_type) or "", 0
    if header and not kind.startswith(CSV):
        raise typer.BadParameter("it goes with lines of plain CSV", param_hint="--header")
    is_live = bool(header) or (inputs.is_pipe(source) and kind.startswith(LINE_TYPES))
    # The reply to a large file begins only when all of it has been worked through.
    with connect(url, timeout=None) as client:
        version = client.describe(ref)
        if fail_on_anomaly and not version.limits:
            raise Invalid("no_detector", f"{version.ref} has no detector. Calibrate it first.")
        request = (operation, ref if follow else version.ref)
        options = options | {"accept": output.accept}
        if is_live:
            with inputs.open_input(source) as pipe, connect(url, retries=_PIPE_RETRIES) as patient:
                forward = partial(patient.forward, *request, **options)
                skipped = Stream(forward, version, kind, output).run(pipe, header)
        else:
            with inputs.whole_file(source, input_type) as file, TemporaryFile() as reply:
                with progress_bar("Working"):
                    client.forward(*request, file, reply, **options)
                output.write_whole(reply)
    if output.has_anomaly:
        raise typer.Exit(Exit.ANOMALIES)
    if skipped:
        raise typer.Exit(Exit.SKIPPED_LINES)
