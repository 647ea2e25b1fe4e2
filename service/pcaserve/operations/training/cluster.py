"""A fit of partitioned files on a Dask cluster. Only the command line calls this.

Workers reduce the parts to one summary, and then fetch the sample that the limits rest on.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcaserve.errors import Failed, Invalid, MissingExtra, ServiceError, Unavailable
from pcaserve.formats.body import Body, Limits
from pcaserve.formats.columns import Layout
from pcaserve.formats.media import NPZ
from pcaserve.operations import compatibility
from pcaserve.operations.options import FitOptions
from pcaserve.operations.training.assembly import Provenance, assemble, column_labels
from pcaserve.operations.training.cluster_parts import (
    Share,
    join,
    one_machine_only,
    share,
    survey,
    take,
)
from pcaserve.pca.decomposition import decompose_summary
from pcaserve.pca.fitting import fit_summary
from pcaserve.pca.rows import Progress
from pcaserve.pca.sample import Sample, capacity, choose_runs
from pcaserve.pca.sources import within
from pcaserve.pca.summary import Summary
from pcaserve.store.records import Contents

_CONNECT_SECONDS, _FIRST_WORKER_SECONDS = 10, 120
_FIRST_PASS = 0.7  # the share of the work that it is reported as


def fit(
    scheduler: str, parts: Sequence[Body], options: FitOptions, limits: Limits, progress: Progress
) -> Contents:
    options = compatibility.settle(options, any(part.content_type == NPZ for part in parts))
    if options.robust or compatibility.kind_of(options) != "dense":
        raise one_machine_only("Robust, kernel and sparse fits cannot be split. Fit a plain one.")
    recipe = options.recipe
    with _cluster(scheduler) as cluster:
        surveys = (cluster.submit(survey, p, options, limits, pure=False).result() for p in parts)
        if not (first := next(filter(None, surveys), None)):
            raise Invalid("no_rows", "None of the parts has any rows.")
        layout, report = first
        table = _Partitioned(cluster, parts, layout, limits, progress)
        summary, whole = table.summarize(precise=recipe.solver == "svd")
        if decompose_summary(summary, recipe).needs_factor:
            summary, whole = table.summarize(precise=True)
        sample = table.sample(whole.heights, summary.epsilon)

    fitted = fit_summary(summary, sample, recipe, column_labels(layout.names, layout.width))
    digest = hashlib.sha256("".join(whole.digests).encode()).hexdigest()
    report = report.model_copy(update={"digest": f"sha256:{digest}"})
    provenance = Provenance("fit", None, summary.n_rows, summary.n_rows)
    return assemble(fitted, options, layout.names, report, provenance)


@dataclass(frozen=True)
class _Partitioned:
    cluster: Any
    parts: Sequence[Body]
    layout: Layout
    limits: Limits
    progress: Progress

    def summarize(self, precise: bool) -> tuple[Summary, Share]:
        """Neighbours merge in a fixed tree, so it does not matter who finishes first."""
        from distributed import as_completed

        level = [self._submit(share, part, precise) for part in self.parts]
        # It lets go of each part once that is done, and so the workers can too.
        finished = as_completed(level, loop=self.cluster.loop)  # type: ignore[no-untyped-call]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            odd_one = level[-1:] if len(level) % 2 else []
            level = [self.cluster.submit(join, *pair) for pair in pairs] + odd_one
        for count, future in enumerate(finished, 1):
            if future.status == "error":
                future.result()
            self.progress(_FIRST_PASS * count / len(self.parts))
        whole: Share = level[0].result()
        assert whole.summary
        return whole.summary, whole

    def sample(self, heights: Sequence[int], epsilon: float) -> Sample:
        """The very rows that one machine would choose.

        Merging each part's own sample would spare this pass, but every level of the tree cuts up
        the runs of neighbouring rows that a temporal model learns from.
        """
        n = sum(heights)
        positions, start, tasks = choose_runs(n, capacity(self.layout.width)), 0, []
        for part, height in zip(self.parts, heights, strict=True):
            if len(here := within(positions, start, height)):
                tasks.append(self._submit(take, part, height, here))
            start += height
        return Sample(np.vstack(self.cluster.gather(tasks)), positions, n, float(n), epsilon)

    def _submit(self, task: object, part: Body, *more: object) -> Any:
        return self.cluster.submit(task, part, self.layout, self.limits, *more, pure=False)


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
