"""Rows in, results out: the one path behind every door, on whichever thread or process runs it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from pcaserve.errors import Invalid, InvalidRow, TooLarge
from pcaserve.formats.batch import Batch, Block, read_batch, read_sparse_batch
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.media import ARROW, NPY
from pcaserve.formats.replies import Part, write_reply
from pcaserve.operations import compatibility
from pcaserve.operations.registry.served import Served
from pcaserve.operations.scoring.series_state import decode_state, encode_state
from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import slices
from pcaserve.pca.detection.gaussian import has_gaps
from pcaserve.pca.model import SeriesState
from pcaserve.pca.results import Question, Scored

Operation: TypeAlias = Literal["score", "project", "inverse", "reconstruct"]

# Effort is counted in cells of a plain score, which take a few nanoseconds each.
_TEXT_REPLY_EFFORT = 15
_CAUSES_EFFORT = 25
_GAPS_EFFORT = 25
# Results are made and written in pieces of at most this many cells.
_PIECE_CELLS = 1 << 20


@dataclass(slots=True)
class Answer:
    envelope: dict[str, object]
    content: bytes | Path = b""
    rows: int = 0
    anomalies: int = 0
    expected_anomalies: float = 0.0
    missing_cells: int = 0


@dataclass(frozen=True)
class Room:
    """What a request may use where it runs."""

    limits: Limits
    budget: float = math.inf  # of effort
    scratch: Path | None = None


class OverBudget(Exception):
    """The rows are more work than may be done where the call was made."""


@dataclass(frozen=True)
class Task:
    operation: Operation
    reply_type: str
    question: Question = field(default_factory=Question)
    n_components: int | None = None
    pinned: bool = False

    @cached_property
    def is_plain(self) -> bool:
        return self.operation == "score" and not self.question.include

    def row_effort(self, served: Served) -> float:
        if "causes" in self.question.include:
            return served.row_effort * _CAUSES_EFFORT
        per_cell = 1 if self.reply_type in (NPY, ARROW) else _TEXT_REPLY_EFFORT
        return served.row_effort + _reply_width(served, self) * per_cell

    def answer(self, served: Served, body: Body, state: str | None, room: Room) -> Answer:
        if self.operation == "inverse":
            batch = read_batch(body, served.score_layout, room.limits, room.scratch)
        else:
            batch = read_rows(served, body, room)
        result = Answer(served.identity)
        if self.operation in ("inverse", "reconstruct"):
            result.envelope["columns"] = served.facts.columns
        parts = results(served, self, batch, batch.state or state, room, result)
        result.content = write_reply(
            self.reply_type, parts, result.envelope.copy, served.layout.names, room.scratch
        )
        return result


def read_rows(served: Served, body: Body, room: Room) -> Batch:
    """The body's rows, in the form that this version takes."""
    if served.kind == "sparse":
        return read_sparse_batch(body, served.layout, room.limits, room.scratch)
    return read_batch(body, served.layout, room.limits, room.scratch)


def results(
    served: Served,
    task: Task,
    batch: Batch,
    state: str | None,
    room: Room,
    result: Answer,
) -> Iterator[Part]:
    """Each piece's results. The totals and the series' next state are left in `result`."""
    series = _resume(served, task, state, result.envelope) if state else None
    width, plain, budget = served.layout.width, served.kind == "dense", room.budget
    if not plain:
        compatibility.require(served.kind, *task.question.include)
        width = _reply_width(served, task)  # a sparse row's own cells are never written out
    effort = served.row_effort if task.is_plain else task.row_effort(served)
    for block in batch.blocks:
        height = block.values.shape[0]
        budget = _spend(budget, height * effort, block)
        if (result.rows + height) * width * 8 > room.limits.max_unpacked_bytes:
            raise TooLarge("too_many_rows", "The rows are too many for one request. Send fewer.")
        for piece in (block,) if height * width <= _PIECE_CELLS else _pieces(block, width):
            try:
                if not plain:
                    compatibility.check_gaps(served.kind, piece.values)
                fields, series = _compute(served, task, piece.values, series)
            except InvalidRow as error:
                raise error.located(result.rows) from None
            result.rows += piece.values.shape[0]
            if "anomaly" in fields:
                rate = task.question.false_alarm_rate or served.facts.options.false_alarm_rate
                result.expected_anomalies += rate * piece.values.shape[0]
                result.anomalies += int(np.count_nonzero(fields["anomaly"]))
            if "missing" in fields:
                result.missing_cells += int(fields["missing"].sum())
            yield Part(fields, piece.labels)
    if series is not None:
        result.envelope["state"] = encode_state(served, series)
        result.envelope.setdefault("warm", False)


def _compute(
    served: Served, task: Task, rows: Floats, series: SeriesState | None
) -> tuple[Mapping[str, Any], SeriesState | None]:
    model = served.model
    match task.operation:
        case "score":
            return model.score(rows, task.question, series)
        case "project":
            return {"scores": model.project(rows, task.n_components)}, None
        case "inverse":
            return {"rows": model.inverse(rows)}, None
        case "reconstruct":
            return {"rows": model.reconstruct(rows)}, None


def _reply_width(served: Served, task: Task) -> int:
    if task.operation in ("inverse", "reconstruct") or "reconstruction" in task.question.include:
        return max(served.layout.width, served.score_layout.width)
    gives_scores = task.operation == "project" or "scores" in task.question.include
    return served.score_layout.width if gives_scores else len(Scored.__annotations__)


def _resume(
    served: Served, task: Task, state: str, envelope: dict[str, object]
) -> SeriesState | None:
    if task.operation != "score":
        raise Invalid(
            "invalid_state", f"Only score takes a state. Leave it out of {task.operation}."
        )
    series, version = decode_state(served, state, task.pinned)
    envelope["warm"] = series is not None
    if version != served.record.version:
        envelope["state_from_version"] = version
    return series


def _spend(budget: float, effort: float, block: Block) -> float:
    # Gaps are looked for only where they could make the difference. Sparse rows have none.
    could_matter = effort <= budget < effort * _GAPS_EFFORT and not block.complete
    if could_matter and isinstance(block.values, np.ndarray) and has_gaps(block.values):
        effort *= _GAPS_EFFORT
    if effort > budget:
        raise OverBudget
    return budget - effort


def _pieces(block: Block, width: int) -> Iterator[Block]:
    for rows in slices(block.values.shape[0], max(1, _PIECE_CELLS // width)):
        yield Block(block.values[rows], {name: cells[rows] for name, cells in block.labels.items()})
