"""Replies on their way to standard output, in bounded memory."""

import csv
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper
from itertools import islice
from typing import Any, BinaryIO, Literal, TypeAlias

import orjson

from pcaserve.cli.output.terminal import Grid, printable

# Some rows of a reply, column by column.
Block: TypeAlias = dict[str, Sequence[Any]]
_CELLS_AT_ONCE = 100_000


class Output:
    def __init__(self, format: str, watch_flags: bool) -> None:
        self.has_anomaly = False
        # Arrow tells a number from a label that looks like one.
        self.accept: Literal["text/csv", "application/vnd.apache.arrow.stream"] = (
            "text/csv" if format == "csv" else "application/vnd.apache.arrow.stream"
        )
        self._format, self._watch_flags = format, watch_flags
        self._is_terminal = sys.stdout.isatty()
        self._grid = Grid()
        self._csv = csv.writer(sys.stdout, lineterminator="\n")
        self._csv_names: list[str] = []
        if isinstance(sys.stdout, TextIOWrapper) and not self._is_terminal:
            # Each block is flushed, so PYTHONUNBUFFERED would only add a write for each row.
            sys.stdout.reconfigure(encoding="utf-8", write_through=False)

    def write_whole(self, reply: BinaryIO) -> None:
        if self._format == "csv" and not self._is_terminal:
            self.has_anomaly = self._watch_flags and any(map(_has_anomaly, self.read(reply)))
            reply.seek(0)
            shutil.copyfileobj(reply, sys.stdout.buffer)
        else:
            for block in self.read(reply):
                self.write(block)

    def read(self, reply: BinaryIO) -> Iterator[Block]:
        reply.seek(0)
        return _csv_blocks(reply) if self._format == "csv" else _arrow_blocks(reply)

    def write(self, block: Block) -> None:
        self.has_anomaly |= self._watch_flags and _has_anomaly(block)
        if self._format == "table":
            self._grid.add(list(_records(block)))
        elif self._format == "json":
            lines = (orjson.dumps(record).decode() for record in _records(block))
            print("\n".join(self._safe(lines)))
        else:
            self._write_csv(block)
        sys.stdout.flush()

    def _write_csv(self, block: Block) -> None:
        """The first block sets the columns, as a later version may have others."""
        if not self._csv_names:
            self._csv_names = list(block)
            self._csv.writerow(self._safe(block))
        blank = [""] * height(block)
        columns = (self._safe(block.get(name, blank)) for name in self._csv_names)
        self._csv.writerows(zip(*columns, strict=True))

    def _safe(self, cells: Iterable[Any]) -> Iterable[Any]:
        return map(printable, map(str, cells)) if self._is_terminal else cells


def height(block: Block) -> int:
    return len(next(iter(block.values())))


def _has_anomaly(block: Block) -> bool:
    return not {True, "true"}.isdisjoint(block.get("anomaly", ()))


def _records(block: Block) -> Iterator[dict[str, Any]]:
    return (dict(zip(block, row, strict=True)) for row in zip(*block.values(), strict=True))


def _csv_blocks(reply: BinaryIO) -> Iterator[Block]:
    reader = csv.reader(map(bytes.decode, reply))
    names = next(reader)
    while rows := list(islice(reader, _CELLS_AT_ONCE // len(names) + 1)):
        yield dict(zip(names, zip(*rows, strict=True), strict=True))


def _arrow_blocks(reply: BinaryIO) -> Iterator[Block]:
    import pyarrow as pa

    for batch in pa.ipc.open_stream(reply):
        step = _CELLS_AT_ONCE // batch.num_columns + 1
        for start in range(0, batch.num_rows, step):
            yield batch.slice(start, step).to_pydict()
