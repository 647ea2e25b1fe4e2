"""Commands that look at models, move them and remove them."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pcaserve.cli.output.descriptions import show_version
from pcaserve.cli.output.terminal import Grid, note, print_facts, printable, report
from pcaserve.cli.parameters import AsJson, Name, Ref, Source, Url, connect, with_options

commands = typer.Typer()

_VERSION_FIELDS = ("version", "aliases", "origin", "n_samples", "n_features", "n_components")


@commands.command("list")
def list_models(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="List this model's versions.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the models, or one model's versions."""
    with connect(url) as client:
        items = [each.json for each in (client.versions(name) if name else client.models())]
    rows = [_version_row(item) for item in items] if name else items
    report(items, as_json, lambda: Grid().add(rows) if rows else print("There are no models yet."))


@commands.command()
def show(ref: Ref, as_json: AsJson = False, url: Url = None) -> None:
    """Describe a version."""
    with connect(url) as client:
        show_version(client.describe(ref), as_json)


@commands.command()
def promote(
    ref: Annotated[
        str, typer.Argument(metavar="REF", help="A version: pump@3, pump@latest or pump@ALIAS.")
    ],
    alias: Annotated[str, typer.Option(metavar="ALIAS", help="The alias to move.")] = "production",
    expected_version: Annotated[
        int | None, typer.Option(metavar="N", help="Move it only if it points here now.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Point an alias at a version."""
    if "@" not in ref:
        raise typer.BadParameter("say which version, as in pump@3 or pump@latest", param_hint="REF")
    with connect(url) as client:
        found = client.describe(ref)
        expected = ... if expected_version is None else expected_version
        move = client.promote(found.model, found.version, alias, expected_version=expected)
    facts = {alias: found.ref, "before": move.previous_version}
    report(move.json, as_json, lambda: print_facts(facts))


@commands.command()
def export(
    ref: Ref,
    target: Annotated[
        str, typer.Argument(metavar="FILE", help="A file, or - for standard output.")
    ] = "-",
    format: Annotated[Literal["onnx"] | None, typer.Option(help="Export as ONNX.")] = None,
    url: Url = None,
) -> None:
    """Write a version as one file."""
    if target == "-" and sys.stdout.isatty():
        raise typer.BadParameter("the export is binary, so name a file", param_hint="FILE")
    with connect(url) as client:
        content = client.export(ref, format=format)
    if target == "-":
        sys.stdout.buffer.write(content)
    else:
        Path(target).write_bytes(content)


@commands.command("import", cls=with_options("Notes"))
def import_model(
    context: typer.Context,
    name: Name,
    source: Source = "-",
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Import an exported file as a model's next version."""
    from pcaserve.cli.inputs import open_input

    with open_input(source) as file, connect(url) as client:
        show_version(client.import_model(name, file.read(), **context.obj), as_json, is_new=True)


@commands.command()
def delete(
    ref: Annotated[
        str, typer.Argument(metavar="REF", help="One version, pump@3, or all of them, pump.")
    ],
    alias: Annotated[
        str | None, typer.Option(metavar="ALIAS", help="Delete only this alias of the model.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    url: Url = None,
) -> None:
    """Delete a version, a whole model or an alias."""
    what = ref if "@" in ref else f"every version of {ref}"
    what = what if alias is None else f"the alias {alias} of {ref}"
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Delete {printable(what)}?", abort=True, err=True)
    with connect(url) as client:
        if alias is None:
            client.delete(ref)
        else:
            client.delete_alias(ref, alias)
    note(f"Deleted {what}.")


def _version_row(version: dict[str, Any]) -> dict[str, object]:
    """A damaged version has only its number and its time."""
    return {name: version.get(name) for name in _VERSION_FIELDS} | {
        "created (UTC)": version["created_at"][: len("2000-01-01T00:00")].replace("T", " "),
        "description": version["options"]["description"] if "options" in version else "damaged",
    }
