"""A fit of partitioned files on a Dask cluster. Only the command line calls this.

Each worker reads whole parts as the service would, and gives back their summary and sample.
"""

import glob
import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pcaserve.errors import Failed, Invalid, MissingExtra, ServiceError, Unavailable, listing, quote
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout, Selection
from pcaserve.formats.training import TrainingTable, read_training
from pcaserve.operations import compatibility
from pcaserve.operations.assembly import Provenance, assemble
from pcaserve.operations.description import TableReport
from pcaserve.operations.options import FitOptions
from pcaserve.operations.uploads import Upload
from pcaserve.pca.decomposition import decompose_summary
from pcaserve.pca.fitting import Progress, fit_summary
from pcaserve.pca.sample import Sample, merge_samples
from pcaserve.pca.sources import Tapped
from pcaserve.pca.summary import Summary, merge, summarize
from pcaserve.store.records import Contents

_CONNECT_SECONDS, _FIRST_WORKER_SECONDS = 10, 120


@dataclass(frozen=True)
class _Share:
    """All that the fit needs of some neighbouring parts."""

    summary: Summary
    sample: Sample
    digests: tuple[str, ...]


def find_parts(patterns: Sequence[str]) -> list[Path]:
    """Each pattern's files, with part-2 before part-10, since row order matters to the limits."""
    found: list[Path] = []
    for pattern in patterns:
        names = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not (files := [name for name in names if Path(name).is_file()]):
            raise Invalid(
                "no_parts",
                f"No file matches {quote(pattern)}. Give paths that this machine and every worker "
                "can read, such as 'parts/*.parquet'.",
            )
        found += (Path(name).absolute() for name in sorted(files, key=_natural_order))
    return list(dict.fromkeys(found))


def fit(
    scheduler: str, parts: Sequence[Body], options: FitOptions, limits: Limits, progress: Progress
) -> Contents:
    options = compatibility.settle(options, sparse_body=False)
    if options.robust or compatibility.kind_of(options) != "dense":
        raise _one_machine_only("Robust, kernel and sparse fits cannot be split. Fit a plain one.")
    recipe = options.recipe
    with _cluster(scheduler) as cluster:
        surveys = (cluster.submit(_survey, part, options, limits).result() for part in parts)
        if not (first := next(filter(None, surveys), None)):
            raise Invalid("no_rows", "None of the parts has any rows.")
        layout, report = first

        def summarized(precise: bool) -> _Share:
            return _reduce(cluster, parts, layout, limits, precise, progress)

        whole = summarized(precise=recipe.solver == "svd")
        if decompose_summary(whole.summary, recipe).needs_factor:
            whole = summarized(precise=True)

    labels = layout.names or [f"column {number + 1}" for number in range(layout.width)]
    fitted = fit_summary(whole.summary, whole.sample, recipe, labels)
    digest = hashlib.sha256("".join(whole.digests).encode()).hexdigest()
    report = report.model_copy(update={"digest": f"sha256:{digest}"})
    n_rows = whole.summary.n_rows
    return assemble(fitted, options, layout.names, report, Provenance("fit", None, n_rows, n_rows))


@contextmanager
def _cluster(scheduler: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise MissingExtra("A cluster fit", "dask") from None
    connect: Any = distributed.Client
    try:
        with connect(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) as cluster:
            cluster.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
            yield cluster
    except ServiceError:
        raise
    except distributed.KilledWorker:
        detail = "Several workers died on one part. Give them more memory, or make smaller parts."
        raise Failed("cluster_failed", detail) from None
    except Exception as error:  # Dask has no common base for its failures
        raise Unavailable(
            "cluster_failed",
            f"The cluster failed: {str(error).rstrip('.')}. Check its address, and that it has "
            "workers with this release of pcaserve.",
        ) from error


def _reduce(
    cluster: Any,
    parts: Sequence[Body],
    layout: Layout,
    limits: Limits,
    precise: bool,
    progress: Progress,
) -> _Share:
    """Neighbours merge in a fixed tree, so the result does not depend on who finishes first."""
    from distributed import as_completed

    level = cluster.map(_share, parts, layout=layout, limits=limits, precise=precise, pure=False)
    # It lets go of each part once that is done, and so the workers can too.
    finished = as_completed(level, loop=cluster.loop)  # type: ignore[no-untyped-call]
    while len(level) > 1:
        level = [cluster.submit(_join, level[at : at + 2]) for at in range(0, len(level), 2)]
    for count, future in enumerate(finished, 1):
        if future.status == "error":
            future.result()
        progress(count / len(parts))
    whole: _Share = level[0].result()
    return whole


def _survey(part: Body, options: FitOptions, limits: Limits) -> tuple[Layout, TableReport] | None:
    """The first part that has rows decides the columns of all."""
    selection = Selection(options.columns, options.exclude, options.missing_values)
    with _opened(part, selection, limits) as (table, _):
        if table is None:
            return None
        ignored = table.reading.ignored_columns
        # Later parts may well have values there, which would be left out unseen.
        if empty := [each.column for each in ignored if each.reason == "empty"]:
            raise _one_machine_only(f"{listing(empty)} is empty. Leave it out with --exclude.")
        report = TableReport.model_validate(asdict(table.reading) | {"digest": ""})
        return Layout(table.shape[1], table.names, options.missing_values), report


def _share(part: Body, layout: Layout, limits: Limits, precise: bool) -> _Share | None:
    with _opened(part, layout, limits) as (table, upload):
        if table is None:
            return None
        if gaps := table.reading.missing_cells:
            raise _one_machine_only(
                f"{gaps:,} of its cells are gaps, which can be filled only from all rows at once. "
                "Fill or drop them first."
            )
        rows = Tapped(table, lambda done: None)
        return _Share(summarize(rows, precise), rows.sample(), (upload.digest(),))


def _join(shares: Sequence[_Share | None]) -> _Share | None:
    match list(filter(None, shares)):
        case [a, b]:
            summary, sample = merge(a.summary, b.summary), merge_samples(a.sample, b.sample)
            return _Share(summary, sample, a.digests + b.digests)
        case found:
            return found[0] if found else None


@contextmanager
def _opened(
    part: Body, wanted: Selection | Layout, limits: Limits
) -> Iterator[tuple[TrainingTable | None, Upload]]:
    """The part's table, or None if it has no rows. Any error within gets the part's name."""
    with TemporaryDirectory(prefix="pcaserve-part-") as folder:
        upload, table = Upload(part, limits, Path(folder)), None
        try:
            try:
                table = read_training(part, wanted, limits, upload.scratch, lambda done: None)
            except Invalid as error:
                if error.code != "no_rows":
                    raise
            yield table, upload
        except ServiceError as error:
            raise Invalid(error.code, f"{part.content!s}: {error.detail}") from None
        except OSError as error:
            detail = f"A worker cannot read {part.content!s}: {error.strerror}."
            raise Invalid("no_parts", f"{detail} All must see it at that path.") from None


def _one_machine_only(cause: str) -> Invalid:
    return Invalid("incompatible_options", f"{cause} Or fit one file, without --scheduler.")


def _natural_order(name: str) -> list[str | int]:
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]
