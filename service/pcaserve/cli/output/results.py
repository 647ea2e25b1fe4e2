"""Replies on their way to standard output, in bounded memory."""

import csv
import json
import shutil
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from typing import Any, BinaryIO, Literal

from pcaserve.cli.output.terminal import Grid, printable

_Rows = list[dict[str, Any]]
_CELLS_AT_ONCE = 100_000


class Output:
    def __init__(self, format: str, watch_flags: bool) -> None:
        self.has_anomaly = False
        # Arrow tells a number from a label that looks like one.
        self.accept: Literal["text/csv", "application/vnd.apache.arrow.stream"] = (
            "text/csv" if format == "csv" else "application/vnd.apache.arrow.stream"
        )
        self._format, self._watch_flags = format, watch_flags
        self._grid = Grid()
        self._csv: csv.DictWriter[str] | None = None
        if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")

    def write_whole(self, reply: BinaryIO) -> None:
        if self._format == "csv" and not self._watch_flags and not sys.stdout.isatty():
            reply.seek(0)
            shutil.copyfileobj(reply, sys.stdout.buffer)
            return
        for rows in self.read(reply):
            self.write(rows)

    def read(self, reply: BinaryIO) -> Iterator[_Rows]:
        reply.seek(0)
        return _csv_rows(reply) if self._format == "csv" else _arrow_rows(reply)

    def write(self, rows: _Rows) -> None:
        if self._watch_flags:
            self.has_anomaly |= any(row.get("anomaly") in (True, "true") for row in rows)
        if self._format == "table":
            self._grid.add(rows)
        elif self._format == "json":
            sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            self._write_csv(rows)
        sys.stdout.flush()

    def _write_csv(self, rows: _Rows) -> None:
        if sys.stdout.isatty():
            rows = [{printable(name): printable(str(row[name])) for name in row} for row in rows]
        if self._csv is None:
            names = list(rows[0])
            self._csv = csv.DictWriter(sys.stdout, names, "", "ignore", lineterminator="\n")
            self._csv.writeheader()
        self._csv.writerows(rows)


def _csv_rows(reply: BinaryIO) -> Iterator[_Rows]:
    reader = csv.DictReader(line.decode() for line in reply)
    height = _CELLS_AT_ONCE // len(reader.fieldnames or [""]) + 1
    while rows := list(islice(reader, height)):
        yield rows


def _arrow_rows(reply: BinaryIO) -> Iterator[_Rows]:
    import pyarrow as pa

    for batch in pa.ipc.open_stream(reply):
        height = _CELLS_AT_ONCE // batch.num_columns + 1
        for start in range(0, batch.num_rows, height):
            yield batch.slice(start, height).to_pylist()
