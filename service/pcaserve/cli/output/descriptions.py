"""A version or a dry run, laid out for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pcaserve.cli.output.terminal import Grid, note, print_facts, report

if TYPE_CHECKING:
    from pcaserve.client import Description, DryRun

_LISTED = 12
_BAR_WIDTH = 30


def show_version(version: "Description", as_json: bool, is_new: bool = False) -> None:
    """A new version's warnings go to standard error, where a pipe does not swallow them."""
    report(version.json, as_json, lambda: _print_version(version, with_warnings=not is_new))
    for warning in version.warnings if is_new else ():
        note(f"warning: {warning['detail']}")


def show_reading(reading: "DryRun", as_json: bool) -> None:
    def for_people() -> None:
        print_facts(_table_facts(reading) | {"dialect": reading.data["dialect"]})
        print()
        names = (reading.columns or [str(at) for at in range(reading.n_features)])[:_LISTED]
        Grid().add([dict(zip(names, row, strict=False)) for row in reading.preview])

    report(reading.json, as_json, for_people)


def _print_version(version: "Description", with_warnings: bool) -> None:
    options, shares = version.options, version.explained_variance_ratio
    print_facts(
        {
            "version": version.ref,
            "aliases": version.aliases,
            "created": f"{version.created_at:%Y-%m-%d %H:%M:%S %Z} by {version.origin}",
            "description": options["description"],
            "tags": options["tag"],
            **_table_facts(version),
            "components": f"{version.n_components}, with {shares.sum():.1%} of the variance",
            "detector": options["detector"] + ", temporal" * options["temporal"],
            "false-alarm rate": options["false_alarm_rate"] if version.limits else None,
            "limits": version.limits,
        }
    )
    print()
    shown = shares[:_LISTED]
    Grid().add(
        [
            {
                "": f"pc{at + 1}",
                "share": f"{share:6.1%}",
                "so far": f"{so_far:6.1%}",
                " ": "█" * round(share * _BAR_WIDTH),
            }
            for at, (share, so_far) in enumerate(zip(shown, shown.cumsum(), strict=True))
        ]
    )
    for warning in version.warnings if with_warnings else ():
        print_facts({"warning": warning["detail"]})


def _table_facts(table: "Description | DryRun") -> dict[str, Any]:
    ignored = [f"{each['column']} ({each['reason']})" for each in table.data["ignored_columns"]]
    return {
        "size": f"{table.n_samples:,} rows × {table.n_features:,} columns",
        "columns": _leading(table.columns or ()),
        "ignored": _leading(ignored),
        "gaps": table.data["missing_cells"] or None,
    }


def _leading(names: Sequence[str]) -> Sequence[str]:
    return [*names[:_LISTED], f"and {len(names) - _LISTED} more"] if names[_LISTED:] else names
