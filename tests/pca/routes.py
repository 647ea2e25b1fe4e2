"""Every way that rows can reach a fit, so that each case is tried on all of them."""

from dataclasses import dataclass
from functools import reduce
from itertools import cycle

import numpy as np

from pcaserve.pca.decomposition import decompose, decompose_summary
from pcaserve.pca.recipe import Recipe
from pcaserve.pca.rows import FLOAT64_EPSILON, RowsInMemory
from pcaserve.pca.summarizing import summarize
from pcaserve.pca.summary import merge

SOLVERS = ["auto", "eigh", "svd", "randomized"]


@dataclass
class RowsInPieces:
    """Read-only blocks of odd heights. Counts how often it is read."""

    values: np.ndarray
    epsilon: float = FLOAT64_EPSILON
    reads: int = 0

    @property
    def shape(self):
        return self.values.shape

    def blocks(self):
        self.reads += 1
        start = 0
        for height in cycle([1, 3, 0, 7, 1013, 2, 40_001]):
            if start >= len(self.values):
                return
            block = self.values[start : start + height]
            block.flags.writeable = False
            yield block
            start += height


def in_memory(values, epsilon, recipe):
    return decompose(RowsInMemory(values, epsilon), recipe)


def in_pieces(values, epsilon, recipe):
    return decompose(RowsInPieces(values, epsilon), recipe)


def merged(values, epsilon, recipe):
    parts = [RowsInMemory(part, epsilon) for part in np.array_split(values, min(3, len(values)))]
    found = decompose_summary(reduce(merge, map(summarize, parts)), recipe)
    if found.needs_factor:
        precise = [summarize(part, precise=True) for part in parts]
        return decompose_summary(reduce(merge, precise), recipe)
    return found


def updated(values, epsilon, recipe):
    """A fit on most rows, then two updates, the second with a single row."""
    least = recipe.n_components if isinstance(recipe.n_components, int) else 2
    first = max(2 * len(values) // 3, least, 2)
    found = None
    for part in filter(len, np.split(values, [first, max(first, len(values) - 1)])):
        found = decompose(RowsInMemory(part, epsilon), recipe, found and found.summary)
    return found


ROUTES = [in_memory, in_pieces, merged, updated]


def fit_by(route, values, n_components, standardize=False, **options):
    values = np.asarray(values)
    epsilon = float(np.finfo(values.dtype).eps) if values.dtype.kind == "f" else FLOAT64_EPSILON
    recipe = Recipe(n_components, standardize, **options)
    return route(np.ascontiguousarray(values, dtype=float), epsilon, recipe)


def with_spectrum(deviations, n, d, seed=0):
    """n × d centred rows whose axes have exactly these standard deviations, and those axes."""
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((n, len(deviations)))
    scores = np.linalg.qr(scores - scores.mean(axis=0)).Q * np.sqrt(n - 1)
    axes = np.linalg.qr(rng.standard_normal((d, len(deviations)))).Q.T
    return scores * deviations @ axes, axes


def low_rank(n, d, rank, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    return signal + noise * rng.standard_normal((n, d))
