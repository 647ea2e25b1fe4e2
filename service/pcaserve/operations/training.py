"""From an upload to the contents of a version. These functions run in a worker process."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.training import TrainingTable, read_training
from pcaserve.operations.assembly import Provenance, assemble
from pcaserve.operations.description import DryRun, TableReport
from pcaserve.operations.options import FitOptions
from pcaserve.operations.plans import Made
from pcaserve.operations.served import Served
from pcaserve.operations.uploads import Upload
from pcaserve.operations.worker_process import Progress
from pcaserve.pca import fitting
from pcaserve.pca.fitting import Fitted, Lineage
from pcaserve.store import codec
from pcaserve.store.records import Origin

# Parsing takes most of the time of a long fit.
_READING_SHARE = 0.7


def fit(options: FitOptions, upload: Upload, progress: Progress) -> Made:
    return _make("fit", None, options, upload, progress, fitting.fit)


def update(
    parent: Served,
    lineage: bytes,
    options: FitOptions,
    forget: float,
    upload: Upload,
    progress: Progress,
) -> Made:
    method = partial(fitting.update, parent.model, codec.decode(Lineage, lineage), forget=forget)
    return _make("update", parent, options, upload, progress, method)


def calibrate(
    parent: Served, lineage: bytes, options: FitOptions, upload: Upload, progress: Progress
) -> Made:
    method = partial(fitting.calibrate, parent.model, codec.decode(Lineage, lineage))
    return _make("calibrate", parent, options, upload, progress, method)


def dry_run(model: str, options: FitOptions, upload: Upload, progress: Progress) -> DryRun:
    table, report = _read(upload, _selection(options), progress)
    return DryRun(
        model=model,
        columns=list(table.names) if table.names else None,
        n_samples=table.shape[0],
        n_features=table.shape[1],
        preview=[list(row) for row in table.reading.preview],
        data=report,
    )


def _make(
    origin: Origin,
    parent: Served | None,
    options: FitOptions,
    upload: Upload,
    progress: Progress,
    method: Callable[..., Fitted],
) -> Made:
    wanted = parent.layout if parent else _selection(options)
    table, report = _read(upload, wanted, lambda done: progress(done * _READING_SHARE))
    names = parent.layout.names if parent else table.names
    labels = names or [f"column {number + 1}" for number in range(table.shape[1])]

    def fitting_progress(done: float) -> None:
        progress(_READING_SHARE + done * (1 - _READING_SHARE))

    fitted = method(table, options.recipe, labels, fitting_progress)
    if parent and origin == "calibrate":
        fitted = replace(fitted, findings=replace(fitted.findings, solver=parent.facts.solver))
    provenance = Provenance(
        origin,
        parent=parent.record.version if parent else None,
        n_rows=table.shape[0],
        n_samples=_rows_behind(origin, parent, table),
    )
    return Made(assemble(fitted, options, names, report, provenance), report.digest)


def _rows_behind(origin: Origin, parent: Served | None, table: TrainingTable) -> int:
    """The rows that the components were fitted on."""
    before = parent.facts.n_samples if parent else 0
    return before if origin == "calibrate" else before + table.shape[0]


def _selection(options: FitOptions) -> Selection:
    return Selection(options.columns, options.exclude, options.missing_values)


def _read(
    upload: Upload, wanted: Selection | Layout, progress: Progress
) -> tuple[TrainingTable, TableReport]:
    table = read_training(upload.body, wanted, upload.limits, upload.scratch, progress)
    return table, TableReport.model_validate(asdict(table.reading) | {"digest": upload.digest()})
