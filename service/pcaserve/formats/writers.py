"""One function a reply format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from pcaserve.errors import NotAcceptable
from pcaserve.formats.cells import parse_cell
from pcaserve.formats.results import Part, Results
from pcaserve.formats.source import Label
from pcaserve.pca.results import Causes

_NUMPY = orjson.OPT_SERIALIZE_NUMPY
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_CAUSE_KEYS = ("column", "share", "observed", "expected")

# A run of a table's columns: their names, and a matrix, one column of numbers, or one of labels.
_Run = tuple[list[str], NDArray[Any] | Sequence[Label]]


def json_object(part: Part, envelope: dict[str, object], columns: Sequence[str] | None) -> bytes:
    """The whole JSON reply for a single block, in one call."""
    reply = {**envelope, **part.fields}
    if "causes" in reply:
        reply["causes"] = _cause_lists(part.fields["causes"], columns)
    if part.labels:
        reply["labels"] = part.labels
    return orjson.dumps(reply, _contiguous, _NUMPY)


def write_json(results: Results, out: BinaryIO) -> None:
    def write_array(separator: bytes, name: str, blocks: Iterable[object]) -> None:
        out.write(separator + orjson.dumps(name) + b":[")
        for at, block in enumerate(blocks):
            if isinstance(block, Causes):
                block = _cause_lists(block, results.columns)
            out.write(b"," if at else b"")
            out.write(memoryview(orjson.dumps(block, _contiguous, _NUMPY))[1:-1])
        out.write(b"]")

    out.write(orjson.dumps(results.envelope, option=_NUMPY)[:-1])
    for at, name in enumerate(results.names):
        write_array(b"," if at or results.envelope else b"", name, results.field(name))
    for at, name in enumerate(results.label_types):
        write_array(b"," if at else b',"labels":{', name, results.label(name))
    out.write(b"}}" if results.label_types else b"}")


def write_csv(results: Results, out: BinaryIO) -> None:
    for at, part in enumerate(results.parts()):
        runs = _runs(part, results.columns)
        if at == 0:
            out.write(b",".join(_csv_cell(name) for names, _ in runs for name in names) + b"\n")
        pieces = [_csv_rows(cells) for _, cells in runs]
        out.write(b"\n".join(map(b",".join, zip(*pieces, strict=True))) + b"\n")


def write_arrow(results: Results, out: BinaryIO) -> None:
    import pyarrow as pa

    def label_array(cells: Sequence[Label], types: set[type]) -> pa.Array:
        kind = str if str in types else float if float in types else int
        arrow_type = {str: pa.string(), float: pa.float64(), int: pa.int64()}[kind]
        return pa.array([cell if cell is None else kind(cell) for cell in cells], arrow_type)

    def batch(part: Part) -> pa.RecordBatch:
        label_types = iter(results.label_types.values())
        names, arrays = [], []
        for run_names, cells in _runs(part, results.columns):
            names += run_names
            if isinstance(cells, np.ndarray):
                columns = np.ascontiguousarray(cells.reshape(len(cells), -1).T)
                arrays += [pa.array(column, from_pandas=True) for column in columns]  # NaN to null
            else:  # the labels come first; after them, only the names of causes
                arrays.append(
                    label_array(cells, next(label_types, {str if results.columns else int}))
                )
        return pa.RecordBatch.from_arrays(arrays, names=names)

    batches = map(batch, results.parts())
    first = next(batches)
    metadata = {
        key: value if isinstance(value, str) else orjson.dumps(value)
        for key, value in results.envelope.items()
    }
    with pa.ipc.new_stream(out, first.schema.with_metadata(metadata)) as writer:
        for each in chain([first], batches):
            writer.write_batch(each)


def write_npy(results: Results, out: BinaryIO) -> None:
    if "causes" in results.names:
        raise NotAcceptable(
            "not_acceptable", "An npy reply cannot hold causes. Accept JSON, CSV or Arrow."
        )
    for at, part in enumerate(results.parts()):
        block = _one_array(part)
        if at == 0:
            shape = sum(results.heights), *block.shape[1:]
            description = npy_format.dtype_to_descr(block.dtype)
            header = {"descr": description, "fortran_order": False, "shape": shape}
            npy_format.write_array_header_1_0(out, header)
        out.write(block.view(np.uint8).data)


def _one_array(part: Part) -> NDArray[Any]:
    """A lone matrix as it is, and several fields as a structured array."""
    first, *others = part.fields.values()
    if not others:
        return np.ascontiguousarray(first)
    layout = [(name, field.dtype, field.shape[1:]) for name, field in part.fields.items()]
    records = np.empty(len(first), layout)
    for name, field in part.fields.items():
        records[name] = field
    return records


def _contiguous(array: NDArray[Any]) -> NDArray[Any]:
    """orjson asks here about an array that it cannot write as it is."""
    return np.ascontiguousarray(array)


def _cause_lists(causes: Causes, columns: Sequence[str] | None) -> list[list[dict[str, object]]]:
    rows = zip(*(getattr(causes, key).tolist() for key in _CAUSE_KEYS), strict=True)
    return [
        [
            {
                "column": columns[at] if columns else at,
                "share": share,
                "observed": observed,  # a gap is written as null, as it was sent
                "expected": expected,
            }
            for at, share, observed, expected in zip(*row, strict=True)
            if at >= 0
        ]
        for row in rows
    ]


def _runs(part: Part, columns: Sequence[str] | None) -> list[_Run]:
    """The results as a flat table, labels first."""
    runs: list[_Run] = []
    for name, field in part.fields.items():
        if isinstance(field, Causes):
            runs += _cause_runs(field, columns)
        elif field.ndim == 1:
            runs.append(([name], field))
        elif name == "scores":
            runs.append(([f"pc{at + 1}" for at in range(field.shape[1])], field))
        else:
            prefix = "" if name == "rows" else f"{name}."
            runs.append(([f"{prefix}{each}" for each in columns or range(field.shape[1])], field))
    taken = {name for names, _ in runs for name in names}
    labels: list[_Run] = [
        ([f"label.{name}" if name in taken else name], cells) for name, cells in part.labels.items()
    ]
    return labels + runs


def _cause_runs(causes: Causes, columns: Sequence[str] | None) -> Iterator[_Run]:
    for rank, positions in enumerate(causes.column.T):
        prefix = f"cause{rank + 1}."
        names = [None if at < 0 else columns[at] if columns else at for at in positions.tolist()]
        yield [prefix + "column"], names
        for key in _CAUSE_KEYS[1:]:
            yield [prefix + key], np.where(positions < 0, np.nan, getattr(causes, key)[:, rank])


def _csv_rows(cells: NDArray[Any] | Sequence[Label]) -> list[bytes]:
    if not isinstance(cells, np.ndarray):
        return list(map(_csv_cell, cells))
    text = orjson.dumps(cells, _contiguous, _NUMPY)  # the fastest exact printer of floats at hand
    if cells.ndim == 2:
        return text[2:-2].split(b"],[")
    return text[1:-1].replace(b"null", b"").split(b",")


def _csv_cell(cell: Label) -> bytes:
    if not isinstance(cell, str):
        return b"" if cell is None else str(cell).encode()
    if _FORMULA.match(cell) and not (cell[1:2].isdigit() and isinstance(parse_cell(cell), float)):
        cell = "'" + cell
    if _NEEDS_QUOTES.search(cell):
        cell = '"' + cell.replace('"', '""') + '"'
    return cell.encode()
