"""Lines from a pipe, sent batch by batch under their header, with a temporal model's state."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from pcaserve.cli.lines import Line, as_they_come
from pcaserve.cli.results import Output
from pcaserve.cli.terminal import note
from pcaserve.client import Client, Description, InvalidRequest
from pcaserve.client.batches import Operation
from pcaserve.client.session import Body
from pcaserve.errors import Invalid, ServiceError, listing
from pcaserve.formats import body as formats
from pcaserve.formats.media import CSV, NDJSON, open_source
from pcaserve.formats.names import fold
from pcaserve.formats.readers.header import SAMPLE_ROWS
from pcaserve.formats.source import no_rows

LINE_TYPES = (CSV, NDJSON)

# If this many lines are refused before any is taken, the fault is not in single lines.
_FIRST_REFUSALS = 10
_NOT_THE_LINE = ("invalid_option", "unknown_option", "invalid_state", "incompatible_options")
_NOT_UNDER_THIS_HEADER = ("missing_column", "duplicate_column")
_LEADING_ROW = re.compile(r"^Row \d+")
_SEPARATORS = re.compile(r'[,;\t|"]')
_NO_LIMITS = formats.Limits(2**31, 2**63, 2**63)  # those of the service apply


@dataclass
class Stream:
    client: Client
    operation: Operation
    ref: str
    options: dict[str, Any]
    version: Description
    content_type: str
    output: Output
    reply: BinaryIO
    _header: bytes = b""
    _state: str | None = None
    _taken: int = 0
    _skipped: int = 0
    _names: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self._names = frozenset(map(fold, self.version.columns or ()))

    def run(self, batches: Iterator[list[Line]], header_file: str | None) -> int:
        """Returns how many lines were skipped."""
        if header_file:
            with Path(header_file).open("rb") as file:
                self._past_header(as_they_come(file))
            if not self._header:
                raise Invalid("missing_column", f"{header_file} has no header line.")
        elif self.content_type.startswith(CSV):
            batches = chain([self._past_header(batches)], batches)
            if self._names and not self._header:
                columns = listing(self.version.columns or ())
                note(f"No header line, so the columns are taken to be {columns}. See --header.")
        for batch in batches:
            for run in self._between_headers(batch):
                self._send(run)
        if not self._taken:
            raise Invalid("no_rows", "No line of the input could be used.")
        return self._skipped

    def _past_header(self, batches: Iterator[list[Line]]) -> list[Line]:
        """Find the header as the service does, and give the lines that have come after it."""
        lines: list[Line] = []
        fault: ServiceError = no_rows()
        for batch in batches:
            lines += batch
            try:
                # A garbled line is refused in its turn, and must not hide the header.
                sample = _joined(lines[:SAMPLE_ROWS]).decode(errors="replace").encode()
                body = formats.Body(sample, self.content_type)
                dialect = open_source(body, self._names, _NO_LIMITS, None).dialect
            except ServiceError as error:
                fault = error
            else:
                start = int(dialect["skipped_rows"])
                if dialect["header"] or (lines[start:] and self._is_header(lines[start])):
                    self._header = lines[start].text
                    start += 1 + bool(dialect.get("units_row"))
                if lines[start:]:
                    return lines[start:]
            if len(lines) > SAMPLE_ROWS:
                break
        if self._header:
            return []
        raise fault

    def _between_headers(self, lines: list[Line]) -> Iterator[list[Line]]:
        """A rotated log brings its header again, and perhaps with the columns in another order."""
        start = 0
        for at, line in enumerate(lines):
            if line.text == self._header or self._is_header(line):
                yield lines[start:at]
                self._header, start = line.text, at + 1
        yield lines[start:]

    def _is_header(self, line: Line) -> bool:
        if not self._names or not self.content_type.startswith(CSV):
            return False
        text = line.text.decode(errors="replace")
        if next(iter(self._names)) not in text.casefold():  # spares nearly all lines the rest
            return False
        return self._names <= set(map(fold, _SEPARATORS.split(text)))

    def _send(self, lines: list[Line]) -> None:
        """A batch that is refused is halved until the lines at fault stand alone."""
        if not lines:
            return
        try:
            self._ask(lines)
        except InvalidRequest as error:
            if error.code in _NOT_THE_LINE or (
                self._header and error.code in _NOT_UNDER_THIS_HEADER
            ):
                raise
            if len(lines) > 1:
                self._send(lines[: len(lines) // 2])
                self._send(lines[len(lines) // 2 :])
                return
            self._skipped += 1
            if not self._taken and self._skipped >= _FIRST_REFUSALS:
                raise
            detail = _LEADING_ROW.sub("This row", error.detail)
            note(f"Skipped line {lines[0].number}. {detail}")

    def _ask(self, lines: list[Line]) -> None:
        body = Body(self.content_type, (self._header and self._header + b"\n") + _joined(lines))
        answer = self.client.forward(
            self.operation,
            self.ref,
            body,
            self.reply,
            accept=self.output.accept,
            state=self._state,
            **self.options,
        )
        rows = list(chain.from_iterable(self.output.read(self.reply)))
        if len(rows) < len(lines):  # one was taken for a title, or stray quotes joined several
            raise InvalidRequest(422, "no_rows", "It is not a row.")
        if answer.version != self.version.version:
            self.version = self.client.describe(answer.ref)
            note(f"From line {lines[0].number}, the version is {answer.ref}.")
        if self.operation == "score":
            # The service sends it only with a gap, and the first row has to show every column.
            for row in rows:
                row["missing"] = row.pop("missing", 0)
        self._state, self._taken = answer.state, self._taken + len(rows)
        self.output.write(rows)


def _joined(lines: Iterable[Line]) -> bytes:
    return b"".join(line.text + b"\n" for line in lines)
