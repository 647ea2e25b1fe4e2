"""A JSON reply: one array a field."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import orjson

from pcaserve.formats.replies.results import Part, Results
from pcaserve.pca.results import Causes


def dumps(value: object) -> bytes:
    # orjson hands over an array that it cannot write as it lies in memory.
    return orjson.dumps(value, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY)


def json_object(part: Part, envelope: dict[str, object], columns: Sequence[str] | None) -> bytes:
    """The whole JSON reply for a single block, in one call."""
    reply = {**envelope, **part.fields}
    if "causes" in reply:
        reply["causes"] = _cause_lists(part.fields["causes"], columns)
    if part.labels:
        reply["labels"] = part.labels
    return dumps(reply)


def write_json(results: Results, out: BinaryIO) -> None:
    def write_array(separator: bytes, name: str, blocks: Iterable[object]) -> None:
        out.write(separator + dumps(name) + b":[")
        for at, block in enumerate(blocks):
            if isinstance(block, Causes):
                block = _cause_lists(block, results.columns)
            out.write(b"," if at else b"")
            out.write(memoryview(dumps(block))[1:-1])
        out.write(b"]")

    out.write(dumps(results.envelope)[:-1])
    for at, name in enumerate(results.names):
        write_array(b"," if at or results.envelope else b"", name, results.field(name))
    for at, name in enumerate(results.label_types):
        write_array(b"," if at else b',"labels":{', name, results.label(name))
    out.write(b"}}" if results.label_types else b"}")


def _cause_lists(causes: Causes, columns: Sequence[str] | None) -> list[list[dict[str, object]]]:
    real = causes.column >= 0
    fields = causes.column, causes.share, causes.observed, causes.expected
    every: list[dict[str, object]] = [
        {
            "column": columns[at] if columns else at,
            "share": share,
            "observed": observed,  # a gap is written as null, as it was sent
            "expected": expected,
        }
        for at, share, observed, expected in zip(*(f[real].tolist() for f in fields), strict=True)
    ]
    return [every[start:end] for start, end in pairwise([0, *real.sum(axis=1).cumsum().tolist()])]
