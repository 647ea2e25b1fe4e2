"""What a fit gives beside its model: what it found, and what a later version needs."""

from dataclasses import dataclass, field

import numpy as np

from pcaserve.pca.arrays import Floats, Integers
from pcaserve.pca.model import Model
from pcaserve.pca.sample import Sample
from pcaserve.pca.summary import Summary

PREVIEW_ROWS, PREVIEW_SCORES = 2000, 20


@dataclass(frozen=True)
class Lineage:
    """Stored beside a model and never loaded for scoring. `Lineage()` is that of no rows."""

    summary: Summary | None = None  # None where `update` is not possible
    sample: Sample | None = None
    preview: Floats = field(default_factory=lambda: np.empty((0, 0)))  # leading scores, for plots
    preview_rows: Integers = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    has_gaps: bool = False  # the summary holds filled cells


@dataclass(frozen=True)
class Notice:
    code: str
    detail: str


@dataclass(frozen=True)
class Findings:
    solver: str  # "" after calibrate, which solves nothing
    constant_columns: tuple[int, ...]
    missing_cells: int
    suspect_rows: tuple[int, ...]  # the first of them, by position in the upload
    n_suspect_rows: int
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class Fitted:
    model: Model
    lineage: Lineage
    findings: Findings
