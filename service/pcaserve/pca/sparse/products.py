"""A sparse matrix, laid out for many products with a few vectors at a time."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import threadpool_info

from pcaserve.pca.arrays import Floats
from pcaserve.pca.sparse.projection import Sparse

# Below this many stored values, a band's product is over before a thread has woken.
_LEAST_BAND_VALUES = 500_000


class Bands:
    """Bands of rows, one for each thread, as SciPy's product uses one core but frees the GIL.

    Each is stored by column, which is half as fast again. The sums keep their order, so the
    result does not depend on the number of threads.
    """

    def __init__(self, matrix: "Sparse | csc_array[np.float64]") -> None:
        count = matrix.nnz // _LEAST_BAND_VALUES
        if count < 2 or (count := min(count, _thread_count())) < 2:
            self._bands = [matrix.tocsc()]
            return
        passed = np.cumsum(matrix.count_nonzero(axis=1))
        edges = [0, *np.searchsorted(passed, np.arange(1, count) * matrix.nnz / count), len(passed)]
        self._bands = [matrix[start:end].tocsc() for start, end in pairwise(edges)]

    def times(self, columns: Floats) -> Floats:
        columns = np.ascontiguousarray(columns)
        if len(self._bands) == 1:
            return np.asarray(self._bands[0] @ columns)
        with ThreadPoolExecutor(len(self._bands)) as threads:
            return np.concatenate(list(threads.map(lambda band: band @ columns, self._bands)))


def _thread_count() -> int:
    """As many as BLAS was given."""
    pools = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return max((int(pool["num_threads"]) for pool in pools), default=1)
