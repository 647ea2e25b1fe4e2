"""Fits in process, on all cores, beside scikit-learn."""

import statistics
from functools import partial

import numpy as np

from benchmarks.harness.data import Plant
from benchmarks.harness.machine import ALL_CORES, on_cores
from benchmarks.harness.report import Table, Target
from benchmarks.harness.run import timed
from benchmarks.peers import pipeline
from pcaserve.operations.runtime.resources import reuse_large_buffers, threads_for
from pcaserve.pca.fitting import fit
from pcaserve.pca.parallel import using_threads
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import RowsInMemory

SHAPES = ((1_000_000, 52), (100_000, 300), (20_000, 1000), (2000, 2000), (500, 20_000))
QUICK_SHAPES = ((20_000, 52), (3000, 300), (550, 550), (100, 2000))
# A solver is as accurate as ours if it is within this of the exact answer, or no worse than we are.
_TOLERANCE = 1e-9


def measure(run):
    reuse_large_buffers()  # as the service's workers do; it holds for scikit-learn too
    plain, with_limits = [], []
    with on_cores(ALL_CORES):
        for height, width in QUICK_SHAPES if run.quick else SHAPES:
            plant, shape = Plant(width, run.seed), f"{height:,} × {width:,}"
            rows, count = plant.rows(height), plant.n_components

            found = _without_limits(run, rows, count)
            plain += [
                [shape, name, took * 1e3, f"{off:.0e}"] for name, (took, off) in found.items()
            ]
            ours, our_error = found.pop("pcaserve")
            allowed = max(our_error, _TOLERANCE)
            theirs, best = min(
                (took, name) for name, (took, off) in found.items() if off <= allowed
            )
            yield Target(f"Fit {shape}, detector=none, against scikit-learn", theirs / ours, 2)

            ours, theirs = run.median_seconds(
                {
                    "pcaserve": partial(_fit, rows, Recipe(count)),
                    "scikit-learn": partial(pipeline.fit_with_limits, rows, count, best),
                }
            ).values()
            with_limits.append([shape, ours * 1e3, theirs * 1e3])
            yield Target(f"Fit {shape}, with limits, against scikit-learn", theirs / ours, 3)
    yield Table(
        "`detector=none` beside a scaler and PCA, 10 components. The error is the largest in a "
        "loading or, relatively, in a variance, against scikit-learn's full SVD (run once). Ratios "
        f"are against its fastest solver that is within {_TOLERANCE:g} or as accurate as pcaserve.",
        ["Shape", "pcaserve or scikit-learn's solver", "Time, ms", "Error"],
        plain,
    )
    yield Table(
        "Default options beside that solver, with error and T² limits from five held-out folds",
        ["Shape", "pcaserve, ms", "scikit-learn, ms"],
        with_limits,
    )


def _fit(rows, recipe):
    names = [f"x{index}" for index in range(rows.shape[1])]
    # BLAS gets the threads that it would in the service.
    with using_threads(1), threads_for(*rows.shape):
        return fit(RowsInMemory(rows), recipe, names, lambda done: None).model.projection


def _without_limits(run, rows, count):
    """Each solver's time and error."""

    def ours():
        projection = _fit(rows, Recipe(count, detector="none"))
        return projection.components, projection.explained_variance

    def theirs(solver):
        pca = pipeline.fit(rows, count, solver)[-1]
        return pca.components_, pca.explained_variance_

    def error(components, variances):
        return max(np.abs(components - exact[0]).max(), np.abs(variances / exact[1] - 1).max())

    full_seconds, exact = timed(partial(theirs, "full"))
    is_tall = len(rows) >= 10 * rows.shape[1]
    calls = {"pcaserve": partial(timed, ours)}
    for solver in ("covariance_eigh" if is_tall else "randomized", "arpack"):
        calls[solver] = partial(timed, partial(theirs, solver))
    found = {
        name: (statistics.median(took for took, _ in runs), error(*runs[0][1]))
        for name, runs in run.interleaved(calls).items()
    }
    return found | {"full": (full_seconds, 0)}
