"""The header line of piped CSV, which has to go with every batch of its rows."""

import re
from collections.abc import Iterator, Sequence

from pcaserve.cli.live.lines import Line, joined
from pcaserve.errors import ServiceError
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.media import open_source
from pcaserve.formats.names import fold
from pcaserve.formats.readers.header import SAMPLE_ROWS
from pcaserve.formats.source import no_rows

_SEPARATORS = re.compile(r'[,;\t|"]')
_NO_LIMITS = Limits(2**31, 2**63, 2**63)  # those of the service apply
_CLUES = 3  # a line that has none of this many names is spared a closer look


class Header:
    def __init__(self, columns: Sequence[str]) -> None:
        self.line: Line | None = None
        self._names = frozenset(map(fold, columns))
        # A name that is a number could as well be a value.
        self._words = [fold(name) for name in columns if any(map(str.isalpha, name))]

    @property
    def lacks_a_column(self) -> bool:
        return self.line is not None and not self._names <= _cells(self.line)

    def find(self, batches: Iterator[list[Line]], content_type: str) -> list[Line]:
        """Find it as the service does, and give the lines that have come after it."""
        lines: list[Line] = []
        fault: ServiceError = no_rows()
        for batch in batches:
            lines += batch
            # A garbled line is refused in its turn, and must not hide the header.
            sample = Body(
                joined(lines[:SAMPLE_ROWS]).decode(errors="replace").encode(), content_type
            )
            try:
                dialect = open_source(sample, self._names, _NO_LIMITS, None).dialect
            except ServiceError as error:
                fault = error
            else:
                start, self.line = int(dialect["skipped_rows"]), None
                # Numbers for names show as a header only once rows have come.
                is_named = bool(self._names) and self._names <= _cells(lines[-1])
                if dialect["header"] or (is_named and start == len(lines) - 1):
                    self.line = lines[start]
                    start += 1 + bool(dialect.get("units_row"))
                if lines[start:]:
                    return lines[start:]
            if len(lines) > SAMPLE_ROWS:
                break
        if self.line:
            return []
        raise fault

    def runs(self, lines: list[Line]) -> Iterator[list[Line]]:
        """The lines between later headers: a rotated log brings its own, perhaps in a new order."""
        start, clues = 0, self._words[:_CLUES]
        for at, line in enumerate(lines):
            text = line.text.decode(errors="replace").casefold()
            if any(map(text.__contains__, clues)) and self._is_named_by(line):
                yield lines[start:at]
                self.line, start = line, at + 1
        yield lines[start:]

    def _is_named_by(self, line: Line) -> bool:
        """Whether most columns are in it, each in a cell of its own."""
        cells = set(map(fold, _SEPARATORS.split(line.text.decode(errors="replace"))))
        return 2 * len(cells.intersection(self._words)) > len(self._words)


def _cells(line: Line) -> set[str]:
    """Its names, by whichever separator."""
    text = line.text.decode(errors="replace")
    return set(map(fold, [*_SEPARATORS.split(text), *text.split('"'), *text.split()]))
