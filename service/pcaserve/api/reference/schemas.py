"""Bodies that are read and written as arrays, described here for the OpenAPI document alone."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from pcaserve.operations.description import VersionIdentity

_ON_REQUEST = "Where `include` names it."
_Matrix = list[list[float]]
_Row = Annotated[list[float | None], Field(min_length=1)]
_Record = dict[str, float | str | None]
_Labels = Annotated[
    dict[str, list[str | float | None]],
    Field(description="The time or id columns of the request, row by row."),
]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [{"model": "pump", "version": 3, **fields}]})


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = Field(examples=["about:blank"])
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable; match on this.", examples=["model_not_found"])
    detail: str = Field(
        description="The cause, the place and the remedy.",
        examples=["There is no model 'pmup'. GET /v1/models lists the models."],
    )


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[_Row] | list[_Record] = Field(
        min_length=1, description="Lists of numbers, or objects keyed by column. `null` is a gap."
    )
    columns: list[str] | None = Field(None, description="The names, for rows that are lists.")


class SeriesTable(Table):
    state: str | None = Field(None, description="From the last reply of a temporal model.")


class Cause(BaseModel):
    column: str | int = Field(description="The name, or the position from 0 where there is none.")
    share: float
    observed: float | None = Field(description="`null` where the cell was a gap.")
    expected: float = Field(description="The column's value given the others.")


class _RowReply(VersionIdentity):
    labels: _Labels = Field(default_factory=dict)


class ScoreReply(_RowReply):
    model_config = _example(
        anomaly=[False, True],
        anomaly_score=[0.38, 6.2],
        reconstruction_error=[0.02, 4.7],
        reconstruction_anomaly=[False, True],
        t2=[1.9, 7.4],
    )

    anomaly: list[bool] = Field([], description="`anomaly_score > 1`. Not with `detector=none`.")
    anomaly_score: list[float] = Field([], description="The detector's statistic over its limit.")
    reconstruction_error: list[float] = Field(description="Squared distance, in scaled units.")
    reconstruction_anomaly: list[bool] = Field(
        [], description="That error alone is over its limit."
    )
    t2: list[float] = Field(description="Hotelling's T².")
    missing: list[int] = Field([], description="Gaps in each row, where any row has one.")
    scores: _Matrix = Field([], description=_ON_REQUEST)
    reconstruction: _Matrix = Field([], description=_ON_REQUEST)
    log_likelihood: list[float] = Field([], description=_ON_REQUEST)
    causes: list[list[Cause]] = Field([], description=_ON_REQUEST)
    state: str = Field("", description="Send it with the next rows of the series.")
    warm: bool = Field(False, description="Whether this request continued a series.")
    state_from_version: int = Field(0, description="Set where the state came from another version.")


class ProjectReply(_RowReply):
    model_config = _example(scores=[[1.2, -0.4], [-2.1, 0.3]])

    scores: _Matrix


class RowsReply(_RowReply):
    model_config = _example(columns=["flow", "pressure"], rows=[[50.2, 4.01], [47.9, 3.83]])

    columns: list[str] | None
    rows: _Matrix = Field(description="In the original units.")


class Parameters(VersionIdentity):
    model_config = _example(
        columns=["flow", "pressure"],
        mean=[50.0, 4.0],
        scale=[2.5, 0.2],
        components=[[0.7071, 0.7071]],
        explained_variance=[1.98],
        explained_variance_ratio=[0.98],
        singular_values=[14.0],
        noise_variance=0.04,
        spectrum=[1.98, 0.04],
        total_variance=2.02,
    )

    columns: list[str] | None
    mean: list[float]
    scale: list[float]
    components: _Matrix = Field([], description="One row for each component. Not for a kernel.")
    explained_variance: list[float]
    explained_variance_ratio: list[float]
    singular_values: list[float]
    noise_variance: float
    spectrum: list[float] = Field(description="Every eigenvalue that the solver found.")
    total_variance: float
    covariance: _Matrix = Field([], description="In scaled units, with `include=covariance`.")


class MapReply(_RowReply):
    model_config = _example(method="tsne", coordinates=[[12.4, -3.1], [-20.6, 8.8]])

    method: str
    coordinates: _Matrix = Field(description="One x and y for each row. Only neighbours count.")


class Sample(VersionIdentity):
    model_config = _example(scores=[[1.2, -0.4], [-2.1, 0.3]], rows=[0, 5])

    scores: _Matrix = Field(description="The leading scores of evenly spread training rows.")
    rows: list[int] = Field(description="Their positions in the upload, from 0.")
