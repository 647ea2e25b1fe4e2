"""From an upload to the contents of a version. These functions run in a worker process."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.training import TrainingTable, read_training
from pcaserve.formats.training.sparse import SparseTable, read_sparse_training
from pcaserve.operations import compatibility
from pcaserve.operations.description import DryRun, TableReport
from pcaserve.operations.options import FitOptions
from pcaserve.operations.registry.served import Served
from pcaserve.operations.runtime.resources import threads_for
from pcaserve.operations.runtime.uploads import Upload
from pcaserve.operations.runtime.worker_process import Deferred
from pcaserve.operations.training.assembly import (
    Provenance,
    assemble,
    column_labels,
    report_of,
    selection_of,
)
from pcaserve.operations.training.plans import Made
from pcaserve.pca import fitting
from pcaserve.pca.lineage import Lineage
from pcaserve.pca.model import Model
from pcaserve.pca.rows import Progress
from pcaserve.store import codec

# A plain fit does not wait for the libraries that these need.
_RESIDUAL = "pcaserve.operations.training.residual_fits"
# Parsing takes most of the time of a long linear fit on a dense table, and little of the others.
_READING_SHARE, _SMALL_READING_SHARE = 0.7, 0.1


def fit(options: FitOptions, upload: Upload, progress: Progress) -> Made:
    table, report = _read(upload, selection_of(options), options, progress)
    options = compatibility.settle(options, isinstance(table, SparseTable))
    progress = _after_reading(progress, options)
    if compatibility.kind_of(options) == "dense":
        with threads_for(*table.shape):
            fitted = fitting.fit(table, options.recipe, _labels(table), progress)
    else:
        fitted, options = Deferred(_RESIDUAL, "fit")(table, options, _labels(table), progress)
    provenance = Provenance("fit", None, n_rows=table.shape[0], n_samples=table.shape[0])
    return Made(assemble(fitted, options, table.names, report, provenance), report.digest)


def update(
    parent: Served,
    lineage: bytes,
    options: FitOptions,
    forget: float,
    upload: Upload,
    progress: Progress,
) -> Made:
    assert isinstance(parent.model, Model)
    table, report = _read(upload, parent.layout, options, progress)
    earlier, progress = codec.decode(Lineage, lineage), _after_reading(progress, options)
    n_rows, width = table.shape
    with threads_for(parent.facts.n_samples + n_rows, width):
        fitted = fitting.update(
            parent.model, earlier, table, options.recipe, _labels(table), progress, forget
        )
    provenance = Provenance(
        "update", parent.record.version, n_rows, parent.facts.n_samples + n_rows
    )
    return Made(assemble(fitted, options, table.names, report, provenance), report.digest)


def calibrate(
    parent: Served, lineage: bytes, options: FitOptions, upload: Upload, progress: Progress
) -> Made:
    table, report = _read(upload, parent.layout, options, progress)
    earlier, progress = codec.decode(Lineage, lineage), _after_reading(progress, options)
    if isinstance(parent.model, Model):
        fitted = fitting.calibrate(
            parent.model, earlier, table, options.recipe, _labels(table), progress
        )
    else:
        fitted = Deferred(_RESIDUAL, "calibrate")(parent.model, earlier, table, options)
    fitted = replace(fitted, findings=replace(fitted.findings, solver=parent.facts.solver))
    provenance = Provenance(
        "calibrate", parent.record.version, table.shape[0], parent.facts.n_samples
    )
    return Made(assemble(fitted, options, table.names, report, provenance), report.digest)


def dry_run(model: str, options: FitOptions, upload: Upload, progress: Progress) -> DryRun:
    table, report = _read(upload, selection_of(options), options, progress)
    compatibility.settle(options, isinstance(table, SparseTable))
    return DryRun(
        model=model,
        columns=list(table.names) if table.names else None,
        n_samples=table.shape[0],
        n_features=table.shape[1],
        preview=[list(row) for row in table.reading.preview],
        data=report,
    )


def _labels(table: TrainingTable) -> Sequence[str]:
    return column_labels(table.names, table.shape[1])


def _read(
    upload: Upload, wanted: Selection | Layout, options: FitOptions, progress: Progress
) -> tuple[TrainingTable, TableReport]:
    may_be_sparse = options.sparse or (options.sparse is None and isinstance(wanted, Selection))
    read, share = read_sparse_training if may_be_sparse else read_training, _reading_share(options)
    file = upload.file
    # Hashing releases the GIL, so it costs no time where there is a second core.
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(upload.digest)
        table = read(
            file, wanted, upload.limits, upload.scratch, lambda done: progress(done * share)
        )
    return table, report_of(table.reading, digest.result())


def _after_reading(progress: Progress, options: FitOptions) -> Progress:
    share = _reading_share(options)
    return lambda done: progress(share + done * (1 - share))


def _reading_share(options: FitOptions) -> float:
    return _READING_SHARE if compatibility.kind_of(options) == "dense" else _SMALL_READING_SHARE
