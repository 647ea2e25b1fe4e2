"""Rows of any number, sent in pieces that one version answers as if they were one request."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from typing import Any, Literal, TypeAlias

import httpx
import numpy as np

from pcaserve.client.errors import InvalidRequest
from pcaserve.client.replies import Description
from pcaserve.client.rows.bodies import pandas_frame, table_of
from pcaserve.client.rows.frames import Frame
from pcaserve.client.rows.tables import JSON, NPY, Rows, Table
from pcaserve.client.scores import Scores, score_names
from pcaserve.client.transport.flows import Flow
from pcaserve.client.transport.session import Body, Call, Option, Session, route

Operation: TypeAlias = Literal["score", "project", "inverse", "reconstruct"]

_LEADING_ROW = re.compile(r"^Row (\d+)")
# A state takes 43 bytes a column, and httpx reads about 100 kB of headers.
_HEADER_STATE_COLUMNS = 1500
_ROW_FIELDS = (
    *("anomaly", "anomaly_score", "reconstruction_error", "reconstruction_anomaly", "t2"),
    *("missing", "scores", "reconstruction", "log_likelihood", "causes"),
)


@dataclass(frozen=True)
class Envelope:
    """What a reply says beside its rows."""

    model: str
    version: int
    state: str | None
    warm: bool

    @classmethod
    def of(cls, response: httpx.Response) -> "Envelope":
        headers = response.headers
        model, version = headers["pcaserve-model"], int(headers["pcaserve-version"])
        warm = headers.get("pcaserve-warm") == "true"
        return cls(model, version, headers.get("pcaserve-state"), warm)

    @property
    def ref(self) -> str:
        return f"{self.model}@{self.version}"


def rows_call(
    operation: Operation,
    ref: str,
    body: Body,
    accept: str,
    state: str | None,
    options: Mapping[str, Option],
) -> Call:
    headers = {"Accept": accept} | ({} if state is None else {"Pcaserve-State": state})
    return Call("POST", route("models", ref, operation), options, body, headers)


def matched(session: Session, ref: str, rows: Rows, as_scores: bool = False) -> Flow[Rows]:
    """The rows, for this version. Only a frame with integer labels has to ask about it."""
    frame = pandas_frame(rows)
    if frame and frame.is_numbered:
        columns = score_names(1) if as_scores else (yield from _describe(session, ref)).columns
        return frame.matched_to(columns or ())
    return frame or rows


def transform(
    session: Session, operation: Operation, ref: str, rows: Rows, options: Mapping[str, Option]
) -> Flow[Any]:
    table = table_of((yield from matched(session, ref, rows, as_scores=operation == "inverse")))
    replies = yield from _in_pieces(session, operation, ref, table, NPY, None, options)
    matrix = np.concatenate([values for _, values in replies])
    names = score_names(matrix.shape[1])
    if operation != "project" and isinstance(table, Frame):
        names = yield from _column_names(session, replies[0][0].ref)
    return table.like(matrix, names)


def score(
    session: Session,
    ref: str,
    rows: Rows,
    state: str | None,
    include: Iterable[str],
    options: Mapping[str, Option],
) -> Flow[Scores]:
    table = table_of((yield from matched(session, ref, rows)))
    include = [include] if isinstance(include, str) else list(include)
    # An array cannot hold the names of causes, and leaves a series' state to a header.
    accept = JSON if "causes" in include or table.shape[1] > _HEADER_STATE_COLUMNS else NPY
    options = {**options, "include": include}
    # Even an empty state asks for the next one, however long that is.
    replies = yield from _in_pieces(session, "score", ref, table, accept, state or "", options)
    first, last = replies[0][0], replies[-1][0]
    parts = [_fields(values) for _, values in replies]
    fields: dict[str, Any] = {
        name: np.concatenate([part[name] for part in parts])
        if name != "causes"
        else list(chain.from_iterable(part[name] for part in parts))
        for name in _ROW_FIELDS
        if name in parts[0]
    }
    columns = (yield from _column_names(session, first.ref)) if "reconstruction" in fields else ()
    return Scores(
        model=first.model,
        version=first.version,
        state=last.state,
        warm=first.warm,
        _anomaly=fields.pop("anomaly", None),
        _table=table,
        _columns=columns,
        **fields,
    )


def _in_pieces(
    session: Session,
    operation: Operation,
    ref: str,
    table: Table,
    accept: str,
    state: str | None,
    options: Mapping[str, Option],
) -> Flow[list[tuple[Envelope, Any]]]:
    replies: list[tuple[Envelope, Any]] = []
    columns: list[str] = []
    for span in table.spans(table.piece_bytes):
        if len(replies) == 1 and isinstance(table, Frame) and operation != "inverse":
            columns = (yield from _describe(session, ref)).columns or []
        body = table.piece(span, columns)
        try:
            response = yield from session.send(
                rows_call(operation, ref, body, accept, state, options)
            )
        except InvalidRequest as error:
            raise _counted_from(span.start, error) from None
        envelope, values = _read(response, accept)
        replies.append((envelope, values))
        # The alias may move before the next piece.
        ref, state = envelope.ref, envelope.state
    return replies


def _read(response: httpx.Response, accept: str) -> tuple[Envelope, Any]:
    if accept == NPY:
        return Envelope.of(response), np.load(BytesIO(response.content), allow_pickle=False)
    reply = response.json()
    state, warm = reply.get("state"), reply.get("warm", False)
    return Envelope(reply["model"], reply["version"], state, warm), reply


def _fields(values: Any) -> dict[str, Any]:
    if not isinstance(values, dict):
        values = {name: values[name] for name in values.dtype.names}
    # The service leaves `missing` out of a piece that has no gap.
    return {"missing": np.zeros(len(values["reconstruction_error"]), np.int64), **values}


def _describe(session: Session, ref: str) -> Flow[Description]:
    return Description((yield from session.json(Call("GET", route("models", ref)))))


def _column_names(session: Session, ref: str) -> Flow[list[str]]:
    """Columns that have no names are numbered from 0."""
    version = yield from _describe(session, ref)
    return version.columns or list(map(str, range(version.n_features)))


def _counted_from(rows_before: int, error: InvalidRequest) -> InvalidRequest:
    """The service counts rows within the piece, and the caller within the batch."""
    detail = _LEADING_ROW.sub(lambda row: f"Row {int(row[1]) + rows_before}", error.detail)
    return InvalidRequest(error.status, error.code, detail)
