"""A sparse matrix, laid out for many products with a few vectors at a time."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from pcaserve.pca.arrays import Floats
from pcaserve.pca.parallel import in_parallel, thread_count
from pcaserve.pca.sparse.projection import Sparse

# Below this many stored values, a band's product is over before a thread has woken.
_LEAST_BAND_VALUES = 500_000


class Bands:
    """Bands of rows, one for each thread, as SciPy's product uses one core but frees the GIL.

    Each is stored by column, which is half as fast again. The sums keep their order, so the
    result does not depend on the number of threads.
    """

    def __init__(self, matrix: "Sparse | csc_array[np.float64]") -> None:
        count = min(matrix.nnz // _LEAST_BAND_VALUES, thread_count())
        if count < 2:
            self._bands = [matrix.tocsc()]
            return
        passed = np.cumsum(matrix.count_nonzero(axis=1))
        edges = [0, *np.searchsorted(passed, np.arange(1, count) * matrix.nnz / count), len(passed)]
        self._bands = [matrix[start:end].tocsc() for start, end in pairwise(edges)]

    def times(self, columns: Floats) -> Floats:
        columns = np.ascontiguousarray(columns)
        first, *others = in_parallel(
            lambda band: np.asarray(band @ columns), self._bands, _LEAST_BAND_VALUES
        )
        return np.concatenate([first, *others]) if others else first
