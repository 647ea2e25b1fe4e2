"""A request's results, held until the last block has shown which fields the reply has."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from pcaserve.formats.source import Label
from pcaserve.formats.spool import Spool
from pcaserve.pca.results import Causes

Field: TypeAlias = NDArray[Any] | Causes

_MEMORY_BYTES = 8 << 20


@dataclass(slots=True)
class Part:
    """One block's results: the fields of `Scored`, or `scores` or `rows` alone."""

    fields: Mapping[str, Any]  # each a `Field`
    labels: Mapping[str, Sequence[Label]]


class Results:
    def __init__(
        self,
        parts: Iterable[Part],
        envelope: Callable[[], dict[str, object]],
        columns: Sequence[str] | None,
        scratch: Path | None,
    ) -> None:
        self._spool = Spool(scratch and scratch / "results", _MEMORY_BYTES)
        self._fields: list[dict[str, Callable[[], Field]]] = []
        self._labels: list[dict[str, Callable[[], NDArray[Any]]]] = []
        self.heights: list[int] = []
        self.label_types: dict[str, set[type]] = {}
        for part in parts:
            self.heights.append(len(next(iter(part.fields.values()))))
            self._fields.append({name: self._keep(field) for name, field in part.fields.items()})
            self._labels.append({})
            for name, cells in part.labels.items():
                self.label_types.setdefault(name, set()).update(map(_storage_type, cells))
                text = np.frombuffer(orjson.dumps(cells), np.uint8)
                self._labels[-1][name] = self._spool.keep(text)
        self.names = list(max(self._fields, key=lambda fields: len(fields)))
        self.envelope = envelope()
        self.columns = columns

    def field(self, name: str) -> Iterator[Field]:
        """One field, block by block. Only `missing` can be absent from a block, and is 0 there."""
        for fields, height in zip(self._fields, self.heights, strict=True):
            yield fields[name]() if name in fields else np.zeros(height, np.int64)

    def label(self, name: str) -> Iterator[Sequence[Label]]:
        return (orjson.loads(labels[name]().data) for labels in self._labels)

    def parts(self) -> Iterator[Part]:
        fields = {name: self.field(name) for name in self.names}
        labels = {name: self.label(name) for name in self.label_types}
        for _ in self.heights:
            yield Part(
                {name: next(blocks) for name, blocks in fields.items()},
                {name: next(blocks) for name, blocks in labels.items()},
            )

    def _keep(self, field: Field) -> Callable[[], Field]:
        if not isinstance(field, Causes):
            return self._spool.keep(field)
        kept = {name: self._spool.keep(array) for name, array in vars(field).items()}
        return lambda: Causes(**{name: fetch() for name, fetch in kept.items()})


def _storage_type(label: Label) -> type:
    """A typed column takes an integer past int64 only as text."""
    return str if isinstance(label, int) and label.bit_length() > 63 else type(label)
