"""What the service says about a version."""

from datetime import datetime

from pydantic import BaseModel, Field

from pcaserve.operations.options import FitOptions
from pcaserve.store.records import Origin, VersionRecord


class Notice(BaseModel):
    code: str
    detail: str


class IgnoredColumn(BaseModel):
    column: str | int
    reason: str


class TableReport(BaseModel):
    """How an upload was read."""

    digest: str = Field(description="`sha256:` and the hash of the uploaded file.")
    format: str
    dialect: dict[str, bool | int | str] = Field(description="Separator, header line and the like.")
    ignored_columns: list[IgnoredColumn]
    missing_cells: int
    status_words: dict[str, int] = Field(description="Words that were read as gaps, counted.")


class DataReport(TableReport):
    """What a fit found in its upload."""

    n_rows: int = Field(description="The rows in this upload alone.")
    constant_columns: list[str | int]
    suspect_rows: list[int] = Field(
        description="Rows that the detector left out, counted from 0; the first 1,000."
    )
    n_suspect_rows: int


class DryRun(BaseModel):
    model: str
    columns: list[str] | None
    n_samples: int
    n_features: int
    preview: list[list[float | None]] = Field(description="The first rows; `null` is a gap.")
    data: TableReport


class Facts(BaseModel):
    """The part of a description that is settled when the version is made."""

    origin: Origin
    parent: int | None = Field(description="The version that this one updates or calibrates.")
    options: FitOptions
    solver: str = Field(description="The solver that was used.")
    columns: list[str] | None = Field(description="`null` where the data had no names.")
    n_samples: int
    n_features: int
    n_components: int
    explained_variance: list[float]
    explained_variance_ratio: list[float]
    noise_variance: float
    limits: dict[str, float] = Field(description="Empty with `detector=none`.")
    warnings: list[Notice]
    data: DataReport


class VersionIdentity(BaseModel):
    model: str
    version: int


class _Registration(VersionIdentity):
    created_at: datetime
    aliases: list[str]


class Description(Facts, _Registration):
    pass


def describe(record: VersionRecord, aliases: list[str]) -> Description:
    facts = Facts.model_validate_json(record.facts)
    return Description(
        model=record.model,
        version=record.version,
        created_at=record.created_at,
        aliases=aliases,
        **dict(facts),
    )
