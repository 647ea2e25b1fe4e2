"""Fits and calibrations of kernel and sparse models, from a table that has been read."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pcaserve.errors import InvalidRow
from pcaserve.formats.training import TrainingTable
from pcaserve.formats.training.sparse import SparseTable
from pcaserve.operations import compatibility
from pcaserve.operations.options import FitOptions
from pcaserve.operations.runtime.resources import threads_for
from pcaserve.pca.kernel import fitting as kernel_fitting
from pcaserve.pca.lineage import Lineage
from pcaserve.pca.residual.learning import ResidualFit, findings
from pcaserve.pca.residual.model import ResidualModel
from pcaserve.pca.rows import Progress
from pcaserve.pca.sparse import fitting as sparse_fitting
from pcaserve.pca.sparse.projection import Sparse

# Options that a fit may choose for itself, and that the description then states.
_CHOSEN = ("n_components", "gamma", "degree", "coef0", "n_landmarks")


def fit(
    table: TrainingTable, options: FitOptions, names: Sequence[str], progress: Progress
) -> tuple[ResidualFit, FitOptions]:
    _check_gaps(table, options)
    height, width = table.shape
    if options.sparse:
        with threads_for(height, width):
            fitted = sparse_fitting.fit(_matrix(table), table.epsilon, options.recipe, progress)
    else:
        # A kernel's work is on rows by rows, or rows by landmarks.
        with threads_for(height, height):
            fitted = kernel_fitting.fit(table, options.recipe, names, progress)
    chosen = {name: getattr(fitted.recipe, name) for name in _CHOSEN}
    return fitted, options.model_copy(update=chosen)


def calibrate(
    model: ResidualModel, lineage: Lineage, table: TrainingTable, options: FitOptions
) -> ResidualFit:
    _check_gaps(table, options)
    if options.sparse:
        model = sparse_fitting.calibrate(model, _matrix(table), options.recipe)
    else:
        model = kernel_fitting.calibrate(model, table, options.recipe)
    return ResidualFit(model, lineage, findings(model, "", np.zeros(0, bool), ()), options.recipe)


def _check_gaps(table: TrainingTable, options: FitOptions) -> None:
    if not table.reading.missing_cells:
        return
    rows_before = 0
    for block in [table.matrix] if isinstance(table, SparseTable) else table.blocks():
        try:
            compatibility.check_gaps(compatibility.kind_of(options), block)
        except InvalidRow as error:
            raise error.located(rows_before) from None
        rows_before += block.shape[0]


def _matrix(table: TrainingTable) -> Sparse:
    if isinstance(table, SparseTable):
        return table.matrix
    matrix: Sparse = sparse.vstack([sparse.csr_array(each) for each in table.blocks()], "csr")
    return matrix
