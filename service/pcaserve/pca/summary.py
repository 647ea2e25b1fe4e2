"""The mergeable summary of a set of rows, from which every fit is computed."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.arrays import Flags, Floats, column_squares
from pcaserve.pca.factors import cholesky_factor, triangular_factor
from pcaserve.pca.parallel import in_pieces
from pcaserve.pca.rows import ARITHMETIC_EPSILON

# 800 MB: 10,000 columns with any number of rows, or 2,000 rows of 50,000 columns.
MAX_SUMMARY_CELLS = 100_000_000
# Squares of values outside this range, and the eigenvalues made from them, leave float64.
_LARGEST_SQUARES, _SMALLEST_SQUARES = 1e300, 1e-260
# Past this many vectors, BLAS's copy of the spread for one product with all of them pays.
_FEW_VECTORS = 4


@dataclass(frozen=True)
class Summary:
    """Count, mean and spread of a set of rows.

    The spread is held as the centred scatter matrix, which is fast to compute, or as a factor F
    with FᵀF equal to it, which keeps twice the digits and is small for wide data.
    """

    n_rows: int
    count: float  # the rows' total weight: n_rows until they are faded
    origin: Floats  # a point near the mean; in a constant column, exactly its value
    offset: Floats  # mean − origin, held apart so that merges keep digits that the mean cannot
    spread: Floats  # the d × d scatter, or an m × d factor with m ≥ min(n_rows, d)
    is_factor: bool
    epsilon: float

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @cached_property
    def squares(self) -> Floats:
        """Each column's sum of squared deviations: exactly 0 where all its values are equal."""
        if self.is_factor:
            rows = self.spread
            return reduce(iadd, in_pieces(lambda at: column_squares(rows[at]), rows))
        return self.spread.diagonal().copy()

    @property
    def deviation(self) -> Floats:
        """Each column's standard deviation, with ddof 0."""
        return np.sqrt(self.squares / self.count)

    @cached_property
    def rounding(self) -> Floats:
        """A bound on each column's typical rounding error, in its own unit."""
        epsilon = np.where(self.squares > 0, self.epsilon, 0) + ARITHMETIC_EPSILON
        return epsilon * np.hypot(self.mean, self.deviation)

    @property
    def constant(self) -> Flags:
        """The columns that vary by no more than their rounding, as 0.3 and 0.1 + 0.2 do."""
        return self.deviation <= self.rounding

    def scatter(self) -> Floats:
        """d × d, so not for wide data."""
        return self.spread.T @ self.spread if self.is_factor else self.spread

    def scatter_times(self, vectors: Floats) -> Floats:
        """Rows of `vectors` times the scatter, which a factor never forms."""
        few = len(vectors) <= _FEW_VECTORS
        if not self.is_factor:
            return np.asarray(np.matvec(self.spread, vectors) if few else vectors @ self.spread)

        def through(where: slice) -> Floats:
            piece = self.spread[where]
            if not few:
                return vectors @ piece.T @ piece
            images = np.empty(vectors.shape)
            for vector, image in zip(vectors, images, strict=True):
                piece.dot(vector).dot(piece, out=image)  # matvec and vecmat would hold the GIL
            return images

        return reduce(iadd, in_pieces(through, self.spread))

    def factored(self) -> "Summary":
        """The same rows held as a factor. Digits that the scatter lost do not come back."""
        if self.is_factor:
            return self
        return replace(self, spread=cholesky_factor(self.spread), is_factor=True)

    def faded(self, factor: float) -> "Summary":
        """The summary with the weight of every row multiplied by `factor`."""
        gain = factor**0.5 if self.is_factor else factor
        return replace(self, count=self.count * factor, spread=self.spread * gain)


def merge(a: Summary, b: Summary) -> Summary:
    """The summary of both sets of rows. It is a factor if both are."""
    n_rows, count, d = a.n_rows + b.n_rows, a.count + b.count, len(a.origin)
    check_size(n_rows, d)
    if b.count > a.count:  # the heavier side's origin is the one near the joint mean
        a, b = b, a
    is_factor = a.is_factor and b.is_factor
    with np.errstate(over="ignore", invalid="ignore"):
        step = (b.origin - a.origin) + (b.offset - a.offset)
        between = step * np.sqrt(a.count * b.count / count)
        _refuse_overflow(a.squares + b.squares + between**2)
    if is_factor:
        spread = np.vstack([a.spread, b.spread, between])
        if len(spread) > tallest_factor(d) and len(spread) > d:
            spread = triangular_factor(spread)
    else:
        spread = np.outer(between, between)
        spread += a.scatter()
        spread += b.scatter()
    offset = a.offset + step * (b.count / count)
    return Summary(n_rows, count, a.origin, offset, spread, is_factor, max(a.epsilon, b.epsilon))


def check_size(n: int, d: int) -> None:
    if min(n, d) * d > MAX_SUMMARY_CELLS:
        raise TooLarge(
            "too_many_columns",
            f"{n:,} rows of {d:,} columns are too many to fit: min(rows, columns) × columns may "
            f"be at most {MAX_SUMMARY_CELLS:,}. Use at most {int(MAX_SUMMARY_CELLS**0.5):,} "
            f"columns, or at most {MAX_SUMMARY_CELLS // d:,} rows.",
        )


def tallest_factor(d: int) -> int:
    """Up to here the centred rows serve as their own factor: squeezing them saves too little."""
    return min(2 * d, MAX_SUMMARY_CELLS // d)


def in_range(summary: Summary, moved: Flags) -> Summary:
    """The summary, if float64 can hold its squares. `moved` marks columns known to vary."""
    squares = summary.squares
    _refuse_overflow(squares)
    faint = (squares < _SMALLEST_SQUARES) & (moved | (squares != 0))
    if faint.any():
        raise Invalid(
            "out_of_range",
            f"Column {faint.argmax() + 1} varies too little to compute its variance (by less "
            "than about 1e-130). Give it in a smaller unit.",
        )
    return summary


def _refuse_overflow(squares: Floats) -> None:
    fits = abs(squares) < _LARGEST_SQUARES
    if not fits.all():
        raise Invalid(
            "out_of_range",
            f"Column {fits.argmin() + 1} varies too much to compute its variance (by about 1e150 "
            "or more). Give it in a larger unit, or remove the extreme values.",
        )
