"""The service's JSON replies, with typed attributes."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.int64]

_CONVERSIONS: dict[object, Callable[[Any], object]] = {
    datetime: datetime.fromisoformat,
    Floats: np.array,
    Integers: np.array,
}
_LONGEST_IN_REPR = 60


class Reply:
    """Each key of the reply is an attribute, also one that a newer service has added."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.json = document
        for name, value in document.items():
            convert = _CONVERSIONS.get(type(self).__annotations__.get(name))
            setattr(self, name, convert(value) if convert else value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reply) and self.json == other.json

    def __repr__(self) -> str:
        texts = ((name, repr(value)) for name, value in self.json.items())
        fields = (f"{name}={'…' if len(text) > _LONGEST_IN_REPR else text}" for name, text in texts)
        return f"{type(self).__name__}({', '.join(fields)})"


class Notice(TypedDict):
    code: str
    detail: str


class Description(Reply):
    model: str
    version: int
    created_at: datetime
    aliases: list[str]
    origin: Literal["fit", "update", "calibrate", "import"]
    parent: int | None
    options: dict[str, Any]
    solver: str
    columns: list[str] | None
    n_samples: int
    n_features: int
    n_components: int
    explained_variance: Floats
    explained_variance_ratio: Floats
    noise_variance: float
    limits: dict[str, float]
    warnings: list[Notice]
    data: dict[str, Any]

    @property
    def ref(self) -> str:
        """The reference to this very version."""
        return f"{self.model}@{self.version}"


class DryRun(Reply):
    model: str
    columns: list[str] | None
    n_samples: int
    n_features: int
    preview: list[list[float | None]]
    data: dict[str, Any]


class Parameters(Reply):
    model: str
    version: int
    columns: list[str] | None
    mean: Floats
    scale: Floats
    components: Floats
    explained_variance: Floats
    explained_variance_ratio: Floats
    singular_values: Floats
    noise_variance: float
    spectrum: Floats
    total_variance: float
    covariance: Floats  # only with include="covariance"


class Sample(Reply):
    model: str
    version: int
    scores: Floats
    rows: Integers


class ModelEntry(Reply):
    model: str
    version: int
    latest_version: int
    n_versions: int
    aliases: dict[str, int]


class Alias(Reply):
    model: str
    alias: str
    version: int
    previous_version: int | None


class Event(Reply):
    tick: int
    model: str
    at: datetime
    action: str
    version: int | None
    alias: str | None
    previous_version: int | None


class Job(Reply):
    id: str
    model: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    created_at: datetime
    updated_at: datetime
    result: dict[str, Any] | None
    error: dict[str, Any] | None


class ServiceInfo(Reply):
    version: str
    extras: list[str]
