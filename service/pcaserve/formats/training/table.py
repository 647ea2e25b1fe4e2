"""Read a body once, into rows that a fit can pass over as often as it needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pcaserve.errors import Invalid, listing
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection, refuse_duplicates
from pcaserve.formats.media import open_source
from pcaserve.formats.source import Dialect, Source, no_rows
from pcaserve.formats.spool import Spool
from pcaserve.formats.training.survey import Survey
from pcaserve.formats.values import Markers, Picker
from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import Progress

_MEMORY_BYTES = 96 << 20  # a larger table goes to the scratch folder
PREVIEW_ROWS = 5


@dataclass(frozen=True)
class Ignored:
    column: str | int  # the position from 0 where it has no name
    reason: str  # time, text, index, empty, unnamed, excluded or extra


@dataclass(frozen=True)
class Reading:
    """How a table was read."""

    format: str
    ignored_columns: tuple[Ignored, ...]
    missing_cells: int
    status_words: dict[str, int]
    dialect: Dialect
    preview: list[list[float | None]]


@dataclass(frozen=True)
class TrainingTable:
    shape: tuple[int, int]
    epsilon: float
    names: tuple[str, ...] | None
    reading: Reading
    _read: Callable[[], Iterable[Floats]]

    def blocks(self) -> Iterator[Floats]:
        for block in self._read():
            block.flags.writeable = False
            yield block


def read_training(
    body: Body,
    wanted: Selection | Layout,
    limits: Limits,
    scratch: Path,
    progress: Progress,
) -> TrainingTable:
    """Rows for a fit (a `Selection`) or for an existing model (its `Layout`).

    The table may read from `scratch` and from the body's file for as long as it is used.
    """
    return table_of(open_source(body, wanted.expected, limits, scratch), wanted, scratch, progress)


def table_of(
    source: Source, wanted: Selection | Layout, scratch: Path, progress: Progress
) -> TrainingTable:
    first = next(source.chunks, None)
    if first is None:
        raise no_rows()
    markers = Markers(wanted.missing_values)
    if isinstance(wanted, Layout):
        candidates: Sequence[int] = wanted.match(source, first).picker.columns
    else:
        candidates = wanted.candidates(source)
    survey = Survey(source, candidates, markers, isinstance(wanted, Layout) or bool(wanted.columns))

    fits_in_memory = first.values.nbytes <= _MEMORY_BYTES * first.progress  # as far as one can tell
    spool = Spool(scratch / "rows", _MEMORY_BYTES if fits_in_memory else 0)
    reread = None if fits_in_memory else source.reread
    kept = []
    for chunk in chain([first], source.chunks):
        values = survey.observe(chunk)
        if not reread:
            kept.append(spool.keep(values))
        progress(chunk.progress)

    reasons = {column: survey.reason_to_ignore(column) for column in candidates}
    columns = [column for column, reason in reasons.items() if reason is None]
    ignored = _ignored(source, reasons, "extra" if isinstance(wanted, Layout) else "excluded")
    if isinstance(wanted, Layout):
        names = wanted.names
    else:
        _check_features(source, survey, columns, ignored)
        names = source.names and tuple(source.names[column] for column in columns)
    pick = Picker(columns, source.width)

    def read() -> Iterator[Floats]:
        if reread:
            return (markers.blank_out(pick(chunk.values)) for chunk in reread())
        return (pick(fetch()) for fetch in kept)

    leading = islice(chain.from_iterable(read()), PREVIEW_ROWS)
    reading = Reading(
        format=source.format,
        ignored_columns=ignored,
        missing_cells=int(survey.gaps[columns].sum()),
        status_words=survey.status_words(columns),
        dialect=source.dialect,
        preview=[[cell if cell == cell else None for cell in row.tolist()] for row in leading],
    )
    shape = survey.n_rows, len(columns)
    return TrainingTable(shape, source.epsilon(columns), names, reading, read)


def _ignored(source: Source, reasons: dict[int, str | None], unwanted: str) -> tuple[Ignored, ...]:
    names = source.names or ("",) * source.width
    width = source.width
    # Separators at the end of each line are not columns. An array's last column is one.
    while source.dialect and width and reasons.get(width - 1) == "empty" and not names[width - 1]:
        width -= 1
    return tuple(
        Ignored(names[at] or at, reason)
        for at in range(width)
        if (reason := reasons.get(at, unwanted))
    )


def _check_features(
    source: Source, survey: Survey, columns: Sequence[int], ignored: Sequence[Ignored]
) -> None:
    if not columns:
        left_out = listing(f"{entry.column}: {entry.reason}" for entry in ignored)
        raise Invalid(
            "no_columns",
            f"No column of numbers is left to fit. Left out: {left_out or 'empty cells'}. "
            "Check the separator and the Content-Type, or choose columns with `columns`.",
        )
    empty = [column for column in columns if survey.gaps[column] == survey.n_rows]
    if source.names:
        refuse_duplicates(source.names, columns)
    else:
        # Leaving it out would move the columns after it, which are known by position alone.
        empty += [int(entry.column) for entry in ignored if entry.reason == "empty"]
    if empty:
        raise Invalid(
            "empty_column",
            f"There is no number in {source.column_label(empty[0])}. Leave that column out.",
        )
