"""What every reader gives: a table as it was sent, before any column is chosen."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pcaserve.errors import Invalid, quote
from pcaserve.formats.body import Content, Limits
from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import FLOAT64_EPSILON

if TYPE_CHECKING:
    from pcaserve.pca.sparse.projection import Sparse

Label: TypeAlias = str | int | float | None
Dialect: TypeAlias = dict[str, str | int | bool]

CELL_BYTES = 8
_CHUNK_CELLS = 1 << 19  # 4 MB of float64: work per chunk is negligible, and memory is small
_MIN_CHUNK_ROWS = 16  # so that work per column stays small beside the cells of a wide table


@dataclass(slots=True)
class Upload:
    """An unpacked body, with what helps to read it."""

    content: Content
    limits: Limits
    parameters: Mapping[str, str]  # of the Content-Type
    expected: frozenset[str]  # folded names that the caller will look for, if it knows any


class Text(NamedTuple):
    """The cells of one column of a chunk that are neither numbers nor empty."""

    total: int
    distinct: Iterable[tuple[str, int]]  # with counts, in order of appearance; can be read once


@dataclass(slots=True)
class Chunk:
    """Consecutive rows of the table."""

    values: Floats  # n × width in C order, NaN wherever a cell is not a number
    text: Mapping[int, Text] = field(default_factory=dict)
    written: Callable[[int], Sequence[Label]] | None = None  # where `values` is not the whole truth
    progress: float = 1.0

    def cells(self, column: int) -> Sequence[Label]:
        """A column as it was sent, with None for an empty cell."""
        if self.written:
            return self.written(column)
        return [value if value == value else None for value in self.values[:, column].tolist()]


@dataclass(slots=True)
class Source:
    format: str
    names: tuple[str, ...] | None
    width: int
    chunks: Iterator[Chunk]
    reread: Callable[[], Iterator[Chunk]] | None = None  # where that is cheaper than a copy
    sparse: "Sparse | None" = None  # the same rows: float64, sorted, no zeros or infinities
    typed: bool = False  # text was sent as text, so a word is a mistake and not a status
    all_text: bool = False  # numbers too were sent as text, and `Chunk.cells` gives them so
    ordered: bool = True  # the order of the columns means something
    epsilons: Mapping[int, float] = field(default_factory=dict)  # columns coarser than float64
    dialect: Dialect = field(default_factory=dict)
    state: str | None = None

    def epsilon(self, columns: Iterable[int]) -> float:
        return max(self.epsilons.get(column, FLOAT64_EPSILON) for column in columns)

    def column_label(self, column: int) -> str:
        """A column as a message names it."""
        name = self.names[column] if self.names else ""
        return f"column {quote(name) if name else column + 1}"


def chunk_height(width: int) -> int:
    return max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // max(width, 1))


def no_rows() -> Invalid:
    return Invalid("no_rows", "The body has no rows of values. Send at least one.")


def ragged(row: int, found: int, width: int) -> Invalid:
    """`row` counts from 0."""
    return Invalid(
        "ragged_rows",
        f"Row {row + 1} has {found} values and the table has {width} columns. "
        "Give every row one cell a column, and remove any notes between or below the rows.",
    )
