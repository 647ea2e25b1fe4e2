"""Lines from a pipe, sent batch by batch, with a temporal model's state carried between them."""

import re
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from pcaserve.cli.live.header import Header
from pcaserve.cli.live.lines import Line, as_they_come, joined
from pcaserve.cli.output.results import Output, height
from pcaserve.cli.output.terminal import note
from pcaserve.client import Description, InvalidRequest
from pcaserve.client.batches import Envelope
from pcaserve.client.errors import invalid
from pcaserve.client.transport.session import Body
from pcaserve.errors import Invalid, listing
from pcaserve.formats.media import CSV, NDJSON

LINE_TYPES = (CSV, NDJSON)

# If this many lines are refused before any is taken, the fault is not in single lines.
_FIRST_REFUSALS = 10
_NOT_THE_LINE = ("invalid_option", "unknown_option", "invalid_state")
_NO_ROW = "It is not a row of values."
_LEADING_ROW = re.compile(r"^Row \d+")


class Stream:
    def __init__(
        self,
        forward: Callable[..., Envelope],
        version: Description,
        content_type: str,
        output: Output,
    ) -> None:
        """`forward` is the client's, with its operation, reference and options filled in."""
        self._forward, self._content_type, self._output = forward, content_type, output
        self._ref, self._columns = version.ref, version.columns or []
        self._is_csv = content_type.startswith(CSV)
        self._header = Header(self._columns if self._is_csv else ())
        self._state: str | None = None
        self._taken = self._skipped = 0

    def run(self, pipe: BinaryIO, header_file: str | None) -> int:
        """Returns how many lines were skipped."""
        batches: Iterator[list[Line]] = as_they_come(pipe)
        if header_file:
            self._read_header(Path(header_file))
        elif self._is_csv:
            batches = chain([self._header.find(batches, self._content_type)], batches)
            if self._columns and not self._header.line:
                columns = listing(self._columns)
                note(f"No header line, so the columns are taken to be {columns}. See --header.")
        for batch in batches:
            for lines in filter(None, self._header.runs(batch)):
                self._send(lines)
        if not self._taken:
            raise Invalid("no_rows", "No line of the input could be used.")
        return self._skipped

    def _read_header(self, path: Path) -> None:
        with path.open("rb") as file:
            lines = (text.rstrip(b"\r\n") for text in file if text.strip())
            self._header.find(([Line(0, text)] for text in lines), CSV)
        if not self._header.line:
            raise Invalid("missing_column", f"{path} has no header line.")

    def _send(self, lines: list[Line]) -> None:
        """A batch that is refused is halved until the lines at fault stand alone."""
        try:
            self._ask(lines)
        except InvalidRequest as error:
            is_header = error.code == "missing_column" and self._header.lacks_a_column
            if is_header or error.code in _NOT_THE_LINE:
                raise
            if len(lines) > 1:
                self._send(lines[: len(lines) // 2])
                self._send(lines[len(lines) // 2 :])
                return
            self._skipped += 1
            if not self._taken and self._skipped >= _FIRST_REFUSALS:
                raise
            detail = _NO_ROW if error.code == "no_rows" else error.detail
            note(f"Skipped line {lines[0].number}. {_LEADING_ROW.sub('This row', detail)}")

    def _ask(self, lines: list[Line]) -> None:
        body = Body(self._content_type, joined(filter(None, [self._header.line, *lines])))
        answer = self._forward(body, reply := BytesIO(), state=self._state or "")
        blocks = list(self._output.read(reply))
        n_rows = sum(map(height, blocks))
        if n_rows < len(lines):  # one was taken for a title, or stray quotes joined several
            raise invalid("no_rows", _NO_ROW)
        if answer.ref != self._ref:
            note(f"From line {lines[0].number}, the version is {answer.ref}.")
        self._ref, self._state, self._taken = answer.ref, answer.state, self._taken + n_rows
        for block in blocks:
            if {"reconstruction_error", "t2"} <= block.keys():
                # The service sends it only with a gap, and the first row has to show every column.
                block["missing"] = block.pop("missing", [0] * height(block))
            self._output.write(block)
