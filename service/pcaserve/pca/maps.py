"""Layouts of points in the plane, by openTSNE and umap-learn. Both come with the maps extra."""

import warnings

import numpy as np

from pcaserve.errors import Invalid, TooLarge
from pcaserve.pca.arrays import Floats
from pcaserve.pca.rows import Progress

_LEAST_POINTS = 5
_PERPLEXITY, _NEIGHBOURS, _MIN_DIST = 30.0, 15, 0.1
# t-SNE looks at this many neighbours for each unit of perplexity.
_NEIGHBOURS_PER_PERPLEXITY = 3
# The graph of neighbours then takes about 1 GB.
_MOST_LINKS = 20_000_000
_EARLY_STEPS, _LATER_STEPS, _STEPS_PER_REPORT = 250, 500, 25


def tsne(points: Floats, perplexity: float | None, seed: int, progress: Progress) -> Floats:
    from openTSNE import TSNE

    points, n = _prepared(points), len(points)
    perplexity = perplexity or min(_PERPLEXITY, (n - 1) / _NEIGHBOURS_PER_PERPLEXITY)
    _check_reach("perplexity", perplexity, _NEIGHBOURS_PER_PERPLEXITY, n)
    steps = 0

    def report(*_state: object) -> None:
        nonlocal steps
        steps += _STEPS_PER_REPORT
        progress(steps / (_EARLY_STEPS + _LATER_STEPS))

    layout = TSNE(
        perplexity=perplexity,
        early_exaggeration_iter=_EARLY_STEPS,
        n_iter=_LATER_STEPS,
        callbacks=report,
        callbacks_every_iters=_STEPS_PER_REPORT,
        random_state=seed,
        n_jobs=1,  # with more, the order of sums and so the map would vary
    )
    return np.array(layout.fit(points), dtype=np.float64, order="C")


def umap(points: Floats, n_neighbors: int | None, min_dist: float | None, seed: int) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # about optional parts that are not installed
        from umap import UMAP

    points, n = _prepared(points), len(points)
    n_neighbors = n_neighbors or min(_NEIGHBOURS, n - 1)
    _check_reach("n_neighbors", n_neighbors, 1, n)
    layout = UMAP(
        n_neighbors=n_neighbors,
        min_dist=_MIN_DIST if min_dist is None else min_dist,
        init="pca",
        compatibility_layout=True,  # its default will change, and the maps with it
        random_state=seed,
        n_jobs=1,
    )
    return np.array(layout.fit_transform(points), dtype=np.float64, order="C")


def _prepared(points: Floats) -> Floats:
    """The points in a range that float32 holds, and with the two axes that a start needs."""
    if len(points) < _LEAST_POINTS:
        raise Invalid("too_few_rows", f"A map needs at least {_LEAST_POINTS} rows. Send more.")
    points = points / (abs(points).max() or 1.0)
    points -= points[0].copy()
    if not points.any():
        raise Invalid("no_variance", "All rows have the same scores. Send rows that differ.")
    points -= points.mean(axis=0)
    points /= points.std(axis=0).max()
    return np.pad(points, ((0, 0), (0, max(2 - points.shape[1], 0))))


def _check_reach(name: str, value: float, links_each: int, n: int) -> None:
    if value > n - 1:
        raise Invalid(
            "invalid_option", f"{name} is {value:g}, but {n:,} rows allow up to {n - 1:,}."
        )
    if n * min(value * links_each, n) > _MOST_LINKS:
        raise TooLarge(
            "too_many_rows",
            f"With {n:,} rows, {name} may be at most {_MOST_LINKS // (n * links_each):,}. "
            "Lower it, or send a sample of the rows.",
        )
