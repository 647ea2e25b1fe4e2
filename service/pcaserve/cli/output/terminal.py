"""What people see. Names and messages come from users' data, so nothing is printed raw."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import typer

Row = Mapping[str, object]

_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")
# Room for -0.012345, so that later rows of a stream stay aligned.
_NUMBER_WIDTH = 9


def printable(text: str) -> str:
    """The text with control characters, which could steer a terminal, spelled out."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _CONTROLS else c for c in text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def report(document: object, as_json: bool, for_people: Callable[[], object]) -> None:
    if as_json or not sys.stdout.isatty():
        print(json.dumps(document, indent=2))
    else:
        for_people()


def print_facts(facts: Row) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        if text := _cell(value):
            typer.echo(f"{typer.style(name.ljust(width), bold=True)}  {text}")


class Grid:
    """A table that grows as rows come. Its first rows set the columns, and flagged rows are red."""

    def __init__(self) -> None:
        self._columns: dict[str, tuple[int, bool]] = {}  # the width, and whether it is of numbers

    def add(self, rows: Sequence[Row]) -> None:
        if rows and not self._columns:
            for name, first in rows[0].items():
                least = _NUMBER_WIDTH if isinstance(first, float) else 0
                cells = [printable(name), *(_cell(row.get(name)) for row in rows)]
                self._columns[name] = max(least, *map(_width, cells)), type(first) in (int, float)
            typer.secho(self._line({name: name for name in self._columns}), bold=True)
        for row in rows:
            typer.secho(self._line(row), fg="red" if row.get("anomaly") is True else None)

    def _line(self, row: Row) -> str:
        cells = []
        for name, (width, is_number) in self._columns.items():
            text = _cell(row.get(name))
            padding = " " * (width - _width(text))
            cells.append(padding + text if is_number else text + padding)
        return "  ".join(cells).rstrip()


@contextmanager
def progress_bar(before: str, during: str = "") -> Iterator[Callable[[float], None]]:
    """A bar that pulses under the label `before` until it is given a share from 0 to 1."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns()[:-1], progress.TimeElapsedColumn())
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(before, total=None)
        yield lambda done: bar.update(task, description=during or before, total=1, completed=done)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.5g}"
        case Mapping():
            return ", ".join(f"{_cell(key)}={_cell(item)}" for key, item in value.items())
        case Iterable() if not isinstance(value, str):
            return ", ".join(map(_cell, value))
    return printable(str(value))


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)
