"""Results as one flat table, which is what CSV and Arrow can hold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcaserve.formats.replies.results import Part
from pcaserve.formats.source import Label
from pcaserve.pca.results import Causes

# A run of a table's columns: their names, and a matrix, one column of numbers, or one of labels.
Run = tuple[list[str], NDArray[Any] | Sequence[Label]]


def flatten(part: Part, columns: Sequence[str] | None) -> list[Run]:
    """Labels come first."""
    runs: list[Run] = []
    for name, field in part.fields.items():
        if isinstance(field, Causes):
            runs += _cause_runs(field, columns)
        elif field.ndim == 1:
            runs.append(([name], field))
        elif name == "scores":
            runs.append(([f"pc{at + 1}" for at in range(field.shape[1])], field))
        else:
            prefix = "" if name == "rows" else f"{name}."
            runs.append(([f"{prefix}{each}" for each in columns or range(field.shape[1])], field))
    taken = {name for names, _ in runs for name in names}
    labels: list[Run] = [
        ([f"label.{name}" if name in taken else name], cells) for name, cells in part.labels.items()
    ]
    return labels + runs


def _cause_runs(causes: Causes, columns: Sequence[str] | None) -> Iterator[Run]:
    for rank, positions in enumerate(causes.column.T):
        prefix = f"cause{rank + 1}."
        names = [None if at < 0 else columns[at] if columns else at for at in positions.tolist()]
        yield [prefix + "column"], names
        for key in ("share", "observed", "expected"):
            yield [prefix + key], np.where(positions < 0, np.nan, getattr(causes, key)[:, rank])
