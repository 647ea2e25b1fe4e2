"""A kernel or sparse model as it is stored and scored. It answers to the same calls as `Model`."""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.baseline import CERTAIN_SCORE
from pcaserve.pca.detection.tail import Tail
from pcaserve.pca.kernel.projection import KernelProjection
from pcaserve.pca.overflow import finite, unchecked
from pcaserve.pca.results import Question, Scored, flagged
from pcaserve.pca.sparse.projection import SparseProjection

# A dense block of rows or, for a sparse projection, a CSR array too.
Matrix: TypeAlias = Any


@dataclass(frozen=True)
class Tails:
    """What held-out normal rows gave."""

    false_alarm_rate: float
    error: Tail
    t2: Tail


@dataclass(frozen=True)
class ResidualModel:
    """Takes complete rows only."""

    projection: KernelProjection | SparseProjection
    tails: Tails | None = None

    temporal: ClassVar[bool] = False

    @property
    def n_features(self) -> int:
        return self.projection.n_features

    def limits(self, false_alarm_rate: float | None = None) -> dict[str, float]:
        if self.tails is None:
            return {}
        rate = false_alarm_rate or self.tails.false_alarm_rate
        error = self.tails.error.limit(rate) + self.projection.round_off
        return {"reconstruction_error": error, "t2": self.tails.t2.limit(rate)}

    def resume(self, _values: Floats) -> None:
        return None

    @unchecked
    def project(self, rows: Matrix, n_components: int | None = None) -> Floats:
        return _finite(self.projection.project(rows, n_components))

    @unchecked
    def inverse(self, scores: Floats) -> Floats:
        return _finite(self.projection.inverse(scores))

    @unchecked
    def reconstruct(self, rows: Matrix) -> Floats:
        return _finite(self.projection.reconstruct(rows))

    @unchecked
    def score(self, rows: Matrix, question: Question, _state: object = None) -> tuple[Scored, None]:
        projection = self.projection
        error, t2 = projection.distances(rows)
        scored: Scored = {"reconstruction_error": _finite(error), "t2": _finite(t2)}
        if self.tails:
            rate = question.false_alarm_rate or self.tails.false_alarm_rate
            limit = projection.error_limit(self.tails.error.limit(rate), t2)
            score = _finite(error / limit)
            if isinstance(projection, KernelProjection):
                if rate < self.tails.false_alarm_rate:
                    _check_reachable(self.tails.error.limit(rate), projection)
                score = np.maximum(score, CERTAIN_SCORE * projection.moved(rows))
            scored = flagged(score, error, limit, t2)
        if "scores" in question.include:
            scored["scores"] = self.project(rows)
        if "reconstruction" in question.include:
            scored["reconstruction"] = self.reconstruct(rows)
        if "log_likelihood" in question.include:
            assert isinstance(projection, SparseProjection)
            scored["log_likelihood"] = _finite(projection.log_likelihood(rows))
        return scored, None


def _check_reachable(limit: float, projection: KernelProjection) -> None:
    if limit >= projection.embedding.far_error:
        raise Invalid(
            "invalid_option",
            "At this false_alarm_rate the limit is past the error of the most distant row, so "
            "nothing could be flagged. Use a higher rate, or fit on more rows.",
        )


def _finite(values: Floats) -> Floats:
    return np.ascontiguousarray(finite(values, "Check its unit."))  # these models take no gaps
