"""Tell a header of numbers (pandas' 0,1,2, or wavelengths) from a first row of data."""

from collections.abc import Sequence

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.formats.cells import parse_cell
from pcaserve.pca.arrays import Floats

# The fewest columns in which a row of data is unlikely to show each sign by chance.
_COLUMNS_TO_TRUST_COUNTING = 4
_COLUMNS_TO_TRUST_ONE_SIGN = 8
_COLUMNS_TO_TRUST_TWO_SIGNS = 3

_EVEN_STEPS = 0.02  # wavelengths are rounded
_ROUGHLY_EVEN_STEPS = 0.25
_FAR = 10  # in spans of the data


def is_axis(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row's numbers count or step along the columns, unlike those of the rows below."""
    numbers = np.array(list(map(_number, row)))
    columns = np.flatnonzero(np.isfinite(numbers)).tolist()
    with np.errstate(all="ignore"):
        steps = np.diff(numbers[columns])
        if not below or not columns or not ((steps > 0).all() or (steps < 0).all()):
            return False
        cells = [[other[at] for at in columns] for other in below]
        data = np.array([list(map(_number, other)) for other in cells])
        unlike = not any(_is_even(other, _ROUGHLY_EVEN_STEPS) for other in data)
        if [row[at] for at in columns] == [str(count) for count in range(len(columns))]:
            return not row[0] or _is_counting_header(cells, unlike)
        even = _is_even(numbers[columns], _EVEN_STEPS)
        low, high = np.fmin.reduce(data, axis=None), np.fmax.reduce(data, axis=None)
        far = len(data) > 1 and bool(numbers[columns].min() - high > _FAR * (high - low) > 0)
    if len(columns) >= _COLUMNS_TO_TRUST_ONE_SIGN:
        return far or (even and unlike)
    return len(columns) >= _COLUMNS_TO_TRUST_TWO_SIGNS and far and even


def _is_counting_header(cells: list[list[str]], unlike: bool) -> bool:
    """For a row 0,1,2…, given the cells below it."""
    width = len(cells[0])
    if width >= _COLUMNS_TO_TRUST_COUNTING and unlike:
        return True
    if any(cell.lstrip("-").isdigit() for other in cells for cell in other):
        return False  # whole numbers are data here
    if width >= _COLUMNS_TO_TRUST_TWO_SIGNS or len(cells) == 1:
        return width >= _COLUMNS_TO_TRUST_TWO_SIGNS
    raise Invalid(
        "ambiguous_table",
        "The first row counts from 0, and may be a header or data. Name the columns, or send "
        "Content-Type: text/csv; header=present (or absent).",
    )


def _is_even(numbers: Floats, tolerance: float) -> bool:
    steps = np.diff(numbers)
    return bool((np.abs(np.diff(steps)) < tolerance * np.abs(steps[1:])).all())


def _number(cell: str) -> float:
    number = parse_cell(cell.replace(",", "."))
    return number if isinstance(number, float) else np.nan
