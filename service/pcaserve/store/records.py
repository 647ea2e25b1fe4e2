"""The values that go into the store and come out of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

Origin: TypeAlias = Literal["fit", "update", "calibrate", "import"]
Action: TypeAlias = Origin | Literal["set_alias", "delete_alias", "delete_version", "delete_model"]
JobStatus: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class Contents:
    """What a version holds. Scoring needs the facts and arrays; only refits read the lineage."""

    facts: bytes
    arrays: bytes
    lineage: bytes


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_digest: str


@dataclass(frozen=True)
class VersionRecord:
    model: str
    version: int
    created_at: datetime
    facts: bytes


@dataclass(frozen=True)
class Targets:
    """Everything that a reference to one name can point at."""

    versions: set[int] = field(default_factory=set)
    aliases: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Changes:
    """The targets of each name that changed up to `tick`. A deleted name's are empty."""

    tick: int
    targets: dict[str, Targets]
    complete: bool


@dataclass(frozen=True)
class Event:
    tick: int
    model: str
    at: datetime
    action: Action
    version: int | None
    alias: str | None
    previous_version: int | None


@dataclass(frozen=True)
class JobRecord:
    id: str
    model: str
    status: JobStatus
    progress: float
    created_at: datetime
    updated_at: datetime
    outcome: bytes | None
