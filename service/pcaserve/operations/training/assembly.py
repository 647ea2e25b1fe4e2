"""Turns a fitted model into the contents of a version, wherever it was fitted."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from pcaserve.formats.columns import Selection
from pcaserve.formats.training import Reading
from pcaserve.operations.description import DataReport, Facts, Notice, TableReport
from pcaserve.operations.options import FitOptions
from pcaserve.pca.lineage import Fitted
from pcaserve.store import codec
from pcaserve.store.records import Contents, Origin

if TYPE_CHECKING:
    from pcaserve.pca.residual.learning import ResidualFit


@dataclass(frozen=True)
class Provenance:
    origin: Origin
    parent: int | None
    n_rows: int  # in this upload
    n_samples: int  # behind the components


def selection_of(options: FitOptions) -> Selection:
    return Selection(options.columns, options.exclude, options.missing_values)


def column_labels(names: Sequence[str] | None, width: int) -> Sequence[str]:
    """What a fit's warnings call the columns."""
    return names or [f"column {number + 1}" for number in range(width)]


def report_of(reading: Reading, digest: str) -> TableReport:
    return TableReport.model_validate(asdict(replace(reading, preview=[])) | {"digest": digest})


def assemble(
    fitted: "Fitted | ResidualFit",
    options: FitOptions,
    names: Sequence[str] | None,
    report: TableReport,
    provenance: Provenance,
) -> Contents:
    findings, projection = fitted.findings, fitted.model.projection
    data = DataReport(
        **dict(report),
        n_rows=provenance.n_rows,
        constant_columns=[names[at] if names else at for at in findings.constant_columns],
        suspect_rows=list(findings.suspect_rows),
        n_suspect_rows=findings.n_suspect_rows,
    )
    facts = Facts(
        origin=provenance.origin,
        parent=provenance.parent,
        options=options,
        solver=findings.solver,
        columns=list(names) if names else None,
        n_samples=provenance.n_samples,
        n_features=fitted.model.n_features,
        n_components=len(projection.explained_variance),
        explained_variance=projection.explained_variance.tolist(),
        explained_variance_ratio=projection.explained_variance_ratio.tolist(),
        noise_variance=projection.noise_variance,
        limits=fitted.model.limits(),
        warnings=[Notice(code=each.code, detail=each.detail) for each in findings.warnings],
        data=data,
    )
    return Contents(
        facts.model_dump_json().encode(), codec.encode(fitted.model), codec.encode(fitted.lineage)
    )
