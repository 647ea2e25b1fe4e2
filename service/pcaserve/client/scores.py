"""The result of scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

import numpy as np

from pcaserve.client.errors import Error
from pcaserve.client.replies import Flags, Floats, Integers
from pcaserve.client.rows.tables import Table


class Cause(TypedDict):
    column: str | int
    share: float
    observed: float | None
    expected: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """One entry for each row. A field that was not asked for, or does not apply, is None."""

    model: str
    version: int
    anomaly_score: Floats | None = None
    reconstruction_error: Floats
    reconstruction_anomaly: Flags | None = None
    t2: Floats
    missing: Integers
    scores: Floats | None = None
    reconstruction: Floats | None = None
    log_likelihood: Floats | None = None
    causes: list[list[Cause]] | None = None
    state: str | None = field(default=None, repr=False)
    warm: bool = False
    _anomaly: Flags | None = field(default=None, repr=False)
    _table: Table = field(repr=False)
    _columns: Sequence[str] = field(default=(), repr=False)

    @property
    def anomaly(self) -> Flags:
        """Raises where there are no flags, as None would read as "no anomaly"."""
        if self._anomaly is None:
            raise Error(f"{self.model}@{self.version} has no detector. Calibrate it to get flags.")
        return self._anomaly

    def frame(self) -> Any:
        """The results as the kind of table that was scored, with its index; else as pandas."""
        return self._table.frame(list(self._flat()))

    def _flat(self) -> Iterator[tuple[str, Any]]:
        """The columns of the service's CSV reply."""
        if self._anomaly is not None:
            yield "anomaly", self._anomaly
        for name in (each.name for each in fields(self) if each.repr):
            if isinstance(values := getattr(self, name), np.ndarray) and values.ndim == 1:
                yield name, values
        if self.scores is not None:
            yield from zip(score_names(self.scores.shape[1]), self.scores.T, strict=True)
        if self.reconstruction is not None:
            names = (f"reconstruction.{name}" for name in self._columns)
            yield from zip(names, self.reconstruction.T, strict=True)
        if causes := self.causes:
            for rank in range(max(map(len, causes))):
                ranked = [dict(row[rank]) if rank < len(row) else {} for row in causes]
                for key in Cause.__annotations__:
                    yield f"cause{rank + 1}.{key}", [cause.get(key) for cause in ranked]


def score_names(count: int) -> list[str]:
    return [f"pc{number}" for number in range(1, count + 1)]
