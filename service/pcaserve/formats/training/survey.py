"""Decide which columns of a training table are features. Only the last row can settle that."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.formats.cells import Kind, kind_of
from pcaserve.formats.names import is_blank, is_clock_name, is_label_name
from pcaserve.formats.source import Chunk, Source
from pcaserve.formats.values import Markers, all_finite, not_a_number, not_finite, sift
from pcaserve.pca.arrays import Floats

_TEXTS_A_NUMBER = 10  # among codes such as 7F21, a few look like numbers by chance
_STEPS_A_SETBACK = 15  # a measured duration, such as `cycle time`, turns far more often
_MOST_STATUS_WORDS = 20  # a column of free text has no end of them
_LONGEST_STATUS_WORD = 40
_OTHER_WORDS = "(others)"


@dataclass
class _Trend:
    """The steps of a column whose name says that it may be a time or an index."""

    is_clock: bool
    last: Floats = field(default_factory=lambda: np.empty(0))
    steps: int = 0
    ups: int = 0
    downs: int = 0

    def observe(self, values: Floats) -> None:
        series = np.append(self.last, values[~np.isnan(values)])
        self.steps += len(series[1:])
        self.ups += int(np.count_nonzero(series[1:] > series[:-1]))
        self.downs += int(np.count_nonzero(series[1:] < series[:-1]))
        self.last = series[-1:].copy()

    @property
    def counts_rows(self) -> bool:
        """A clock may also repeat a stamp, run newest first, or go back for winter time."""
        back, onward = sorted((self.ups, self.downs))
        return self.ups == self.steps or (self.is_clock and onward >= _STEPS_A_SETBACK * (back + 1))


class Survey:
    """Counts, for each candidate column, what `reason_to_ignore` and the report need.

    With `required`, the caller named the columns, so each must turn out to be numeric.
    """

    def __init__(
        self, source: Source, candidates: Sequence[int], markers: Markers, required: bool
    ) -> None:
        self._source = source
        self._candidates = frozenset(candidates)
        self._markers = markers
        self._required = required or (source.typed and source.names is None)
        self.n_rows = 0
        self.gaps = np.zeros(source.width, np.int64)
        self._texts: Counter[int] = Counter()
        self._statuses: dict[int, Counter[str]] = defaultdict(Counter)
        self._strays: dict[int, Kind] = {}
        self._faults: dict[int, Invalid] = {}
        names = () if required else source.names or ()
        self._label_named = {at for at, name in enumerate(names) if is_label_name(name)}
        self._trends = {at: _Trend(is_clock_name(names[at])) for at in self._label_named}

    def observe(self, chunk: Chunk) -> Floats:
        """Take in the next chunk, and give its values with the marked ones as gaps."""
        for column in sorted(self._candidates.intersection(chunk.text)):
            self._observe_text(chunk, column)
        values = self._markers.blank_out(chunk.values)
        if not all_finite(values):
            self._observe_gaps(values)
        for column, trend in self._trends.items():
            trend.observe(values[:, column])
        self.n_rows += len(values)
        return values

    def reason_to_ignore(self, column: int) -> str | None:
        """None for a feature. Raises for a column that is numeric but for some cells."""
        names = self._source.names
        numbers = self.n_rows - self.gaps[column]
        counts_rows = column in self._trends and self._trends[column].counts_rows
        stray = self._strays.get(column)
        outnumbered = self._texts[column] > _TEXTS_A_NUMBER * numbers and not self._source.typed
        if stray and (not numbers or outnumbered or counts_rows):
            return "time" if stray is Kind.TIME else "text"
        if column in self._faults:
            raise self._faults[column]
        if self._required:
            return None
        if not numbers:
            return "text" if self._texts[column] else "empty"
        if counts_rows:
            return "index"
        return "unnamed" if names and is_blank(names[column]) else None

    def status_words(self, columns: Sequence[int]) -> dict[str, int]:
        total: Counter[str] = Counter()
        for column in columns:
            _count_words(total, self._statuses.get(column, {}))
        return dict(total.most_common())

    def _observe_text(self, chunk: Chunk, column: int) -> None:
        if column in self._strays:
            self._texts[column] += chunk.text[column].total
            return
        statuses, stray = sift(chunk, column, self._source, self._markers)
        _count_words(self._statuses[column], statuses)
        self._texts[column] += chunk.text[column].total
        if stray is None:
            return
        kind = self._strays[column] = kind_of(stray)
        fault = not_a_number(stray, chunk, column, self._source, self.n_rows)
        if self._required:
            raise fault
        if self._source.names:
            fault = Invalid(fault.code, f"{fault} To leave the column out, use `exclude`.")
        if kind is Kind.DRESSED and column not in self._label_named:
            raise fault
        self._faults.setdefault(column, fault)

    def _observe_gaps(self, values: Floats) -> None:
        irregular = ~np.isfinite(values)
        columns = np.flatnonzero(irregular.any(axis=0))
        infinite = np.isinf(values[:, columns])
        self.gaps[columns] += irregular[:, columns].sum(axis=0) - infinite.sum(axis=0)
        for at in np.flatnonzero(infinite.any(axis=0)):
            row, column = self.n_rows + int(infinite[:, at].argmax()), int(columns[at])
            self._faults.setdefault(column, not_finite(row, column, self._source))


def _count_words(total: Counter[str], words: dict[str, int]) -> None:
    for word, count in words.items():
        word = word[:_LONGEST_STATUS_WORD]
        total[word if word in total or len(total) < _MOST_STATUS_WORDS else _OTHER_WORDS] += count
