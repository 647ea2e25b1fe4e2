"""Which columns a caller wants, and where they are in a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcaserve.errors import Invalid, listing, quote, suggestion
from pcaserve.formats.cells import Kind, kind_of
from pcaserve.formats.names import fold, is_label_name
from pcaserve.formats.source import Chunk, Source
from pcaserve.formats.values import Markers, Picker

if TYPE_CHECKING:
    from pcaserve.pca.sparse.projection import Sparse

_REMEMBERED_HEADERS = 8  # a model's clients use few headers; a flood of others must not pile up
_REMEMBERED_HEADER_CHARACTERS = 1 << 16


class Match(NamedTuple):
    """Positions in a table."""

    picker: Picker  # of the model's columns, in the model's order
    extra: tuple[int, ...]


@dataclass(frozen=True)
class Selection:
    """A fit's choice of columns."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()

    @property
    def expected(self) -> frozenset[str]:
        return frozenset(map(fold, self.columns))

    def candidates(self, source: Source) -> list[int]:
        """The positions that the options leave, in the order of `columns` if that is given."""
        if not self.columns and not self.exclude:
            return list(range(source.width))
        if source.names is None:
            raise Invalid(
                "unknown_column",
                "The options `columns` and `exclude` take names, and this table has none. "
                "Add a header, or send only the columns to use.",
            )
        places = positions_by_name(source.names)
        for name in (*self.columns, *self.exclude):
            if fold(name) not in places:
                hint = suggestion(name, source.names)
                if "," in name:
                    hint = "Repeat the option for each name, as in exclude=a&exclude=b."
                raise Invalid("unknown_column", f"The table has no column {quote(name)}. {hint}")
        chosen = dict.fromkeys(at for name in self.columns for at in places[fold(name)])
        excluded = {at for name in self.exclude for at in places[fold(name)]}
        return [at for at in chosen or range(source.width) if at not in excluded]


@dataclass(frozen=True)
class Layout:
    """The columns that a model takes. With `allow_fewer`, any number of the leading ones do."""

    width: int
    names: tuple[str, ...] | None
    missing_values: tuple[str, ...] = ()
    allow_fewer: bool = False
    _matches: dict[tuple[str, ...], Match] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def expected(self) -> frozenset[str]:
        return frozenset(map(fold, self.names or ()))

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.missing_values)

    @cached_property
    def _whole(self) -> Match:
        return Match(Picker(range(self.width), self.width), ())

    def match(self, source: Source, first: Chunk) -> Match:
        """Find the model's columns: by name where both sides have names, else by position."""
        if self.names is None or source.names is None:
            return self._match_by_position(source, first)
        match = self._matches.get(source.names)
        if match is None:
            match = self._match_by_name(self.names, source.names)
            if len(self._matches) >= _REMEMBERED_HEADERS:
                self._matches.clear()
            if sum(map(len, source.names)) <= _REMEMBERED_HEADER_CHARACTERS:
                self._matches[source.names] = match
        return match

    def _match_by_name(self, wanted: Sequence[str], given: tuple[str, ...]) -> Match:
        places = positions_by_name(given)
        found = [places.get(fold(name)) for name in wanted]
        while self.allow_fewer and len(found) > 1 and not found[-1]:
            found.pop()
        if absent := [name for name, at in zip(wanted, found, strict=False) if not at]:
            raise Invalid(
                "missing_column",
                f"The model needs {listing(absent)}, which the rows lack; they have "
                f"{listing(given)}. Send every column, with null or an empty cell for a gap.",
            )
        columns = [at[0] for at in found if at]
        refuse_duplicates(given, columns)
        return _match(columns, len(given))

    def _match_by_position(self, source: Source, first: Chunk) -> Match:
        if not source.ordered:
            raise Invalid(
                "unnamed_model",
                "The model's columns have no names, and an object's keys have no order. "
                "Send each row as an array, in the order of the fit.",
            )
        if source.names and _are_shuffled_positions(source.names):
            raise Invalid(
                "unnamed_model",
                f"The model's columns have no names, and those sent are {listing(source.names)}. "
                "Send them in the order of the fit.",
            )
        has_only_values = source.names is None or (not first.text and all(source.names))
        if source.width == self.width and has_only_values and not self.allow_fewer:
            return self._whole
        columns = _measurements(source, first, self.width)
        if len(columns) == self.width or (self.allow_fewer and 0 < len(columns) < self.width):
            return _match(columns, source.width)
        raise Invalid(
            "wrong_width",
            f"The rows have {len(columns)} columns of values and the model takes "
            f"{'at most ' * self.allow_fewer}{self.width}. Send them in the order of the fit"
            f"{', or with their names' if self.names else ''}.",
        )


def sparse_matrix(source: Source, wanted: Selection | Layout) -> "Sparse":
    """A sparse source's matrix, if it has the wanted columns, with marked values as gaps."""
    assert source.sparse is not None
    if isinstance(wanted, Selection):
        wanted.candidates(source)  # refuses a choice of columns, which have no names here
    elif source.width != wanted.width:
        raise Invalid(
            "wrong_width",
            f"The matrix has {source.width:,} columns and the model takes {wanted.width:,}. "
            "Build it with the vocabulary of the fit.",
        )
    source.sparse.data = Markers(wanted.missing_values).blank_out(source.sparse.data)
    return source.sparse


def positions_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at, name in enumerate(names):
        places[fold(name)].append(at)
    return dict(places)


def refuse_duplicates(names: Sequence[str], used: Iterable[int]) -> None:
    places = positions_by_name(names)
    for column in used:
        first, *others = places[fold(names[column])]
        if others:
            raise Invalid(
                "duplicate_column",
                f"Columns {first + 1} and {others[0] + 1} are both named {quote(names[first])}, "
                "as letter case and padding do not count. Rename one.",
            )


def holds_times(chunk: Chunk, column: int) -> bool:
    if column not in chunk.text:
        return False
    cell = next(cell for cell in chunk.cells(column) if cell is not None)
    return isinstance(cell, str) and kind_of(cell) is Kind.TIME


def _are_shuffled_positions(names: Sequence[str]) -> bool:
    """As the labels of a frame that was made from an array, and then reordered."""
    numbers = [(len(name), name) for name in names if name.isdecimal()]
    return len(numbers) == sum(map(bool, names)) and numbers != sorted(numbers)


def _match(columns: Sequence[int], width: int) -> Match:
    return Match(Picker(columns, width), tuple(sorted(set(range(width)) - set(columns))))


def _measurements(source: Source, first: Chunk, wanted: int) -> list[int]:
    """The columns left once those that a fit would not have used are set aside."""
    if source.names is None and source.typed:
        return list(range(source.width))
    names = source.names or ()
    numberless = np.isnan(np.fmax.reduce(first.values, axis=0))
    columns = [
        at
        for at in range(source.width)
        if not (names and not names[at]) and not (numberless[at] and holds_times(first, at))
    ]
    if names and len(columns) > wanted:
        columns = [at for at in columns if not is_label_name(names[at])]
    # Words between columns of numbers are more likely a failed sensor than a label.
    while len(columns) > wanted and numberless[columns[0]] and columns[0] in first.text:
        del columns[0]
    while len(columns) > wanted and numberless[columns[-1]]:
        del columns[-1]
    return columns
