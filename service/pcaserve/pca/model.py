"""A fitted model as it is stored and scored: a projection, and the detector that flags rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcaserve.errors import InvalidRow
from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.baseline import CERTAIN_SCORE
from pcaserve.pca.detection.causes import Recent, find_causes
from pcaserve.pca.detection.detector import Detector
from pcaserve.pca.detection.fused import FUSED_COLUMNS, Fused
from pcaserve.pca.detection.gaussian import Gaussian, has_gaps
from pcaserve.pca.detection.series import SeriesState
from pcaserve.pca.detection.tail import REFERENCE_RATE
from pcaserve.pca.overflow import finite, unchecked
from pcaserve.pca.projection import Projection
from pcaserve.pca.results import Question, Scored, flagged, joined

__all__ = ["Model", "SeriesState"]

# The general route holds a few copies of this many cells, however many rows it is given.
_PIECE_CELLS = 2**16
_LEAST_PIECE_ROWS = 32


@dataclass(frozen=True)
class Model:
    projection: Projection
    detector: Detector | None = None

    @property
    def n_features(self) -> int:
        return self.projection.n_features

    @property
    def temporal(self) -> bool:
        return self.detector is not None and self.detector.series is not None

    def limits(self, false_alarm_rate: float | None = None) -> dict[str, float]:
        """The reconstruction error and T² that normal rows exceed at this rate."""
        if self.detector is None:
            return {}
        rate = false_alarm_rate or self.detector.false_alarm_rate
        error = self.detector.error.limit(rate) + self.projection.round_off
        return {"reconstruction_error": error, "t2": self.detector.t2.limit(rate)}

    def resume(self, values: Floats) -> SeriesState | None:
        """The state that gave these values, or None if no series of this width can have."""
        return SeriesState.from_array(values, self.n_features)

    @unchecked
    def project(self, rows: Floats, n_components: int | None = None) -> Floats:
        return finite(self.projection.project(self.fill(rows), n_components))

    @unchecked
    def reconstruct(self, rows: Floats) -> Floats:
        return finite(self.projection.reconstruct(self.fill(rows)))

    @unchecked
    def inverse(self, scores: Floats) -> Floats:
        if has_gaps(scores):
            row = int(np.isnan(scores).any(axis=1).argmax())
            raise InvalidRow("missing_values", "A score is missing. Send 0 to leave it out.", row)
        return finite(self.projection.inverse(scores))

    def fill(self, rows: Floats) -> Floats:
        """The rows with each gap set to the value that the model expects there."""
        if not has_gaps(rows):
            return rows
        if self.detector is None:
            return self._gaussians[0].fill(rows)
        return self.detector.baseline.match(rows, REFERENCE_RATE).filled

    def score(
        self, rows: Floats, question: Question, state: SeriesState | None = None
    ) -> tuple[Scored, SeriesState | None]:
        """Score n × d rows. A temporal model goes on from `state`, and returns the next."""
        whole = state is None or len(rows) <= self._height
        if whole and (found := self._score_fused(rows, question, state)):
            return found
        pieces, may_fuse = [], len(rows) > self._height  # gaps may be in a few pieces only
        for start in range(0, len(rows), self._height):
            asked = rows[start : start + self._height], question, state
            try:
                found = self._score_fused(*asked) if may_fuse else None
                piece, state = found or self._score_general(*asked)
            except InvalidRow as error:
                raise InvalidRow(error.code, error.detail, start + error.row) from None
            pieces.append(piece)
        return joined(pieces), state

    def _score_fused(
        self, rows: Floats, question: Question, state: SeriesState | None
    ) -> tuple[Scored, SeriesState | None] | None:
        """The fast route. None where the rows or the question need the general one."""
        fused, detector, known = self._fused, self.detector, rows
        if fused is None or "causes" in question.include:
            return None
        if detector and detector.series:
            if state is None:
                return None
            known = np.concatenate([state.past, rows])
        if (sums := fused.measure(known)) is None:
            return None
        own = sums if known is rows else sums[:, -len(rows) :]
        error, t2, after = own[0], own[1], None
        if detector is None:
            scored: Scored = {"reconstruction_error": error, "t2": t2}
            return self._with_extras(scored, rows, question), None
        rate = question.false_alarm_rate or detector.false_alarm_rate
        limit = self.projection.error_limit(detector.error.limit(rate), t2)
        if not detector.weighted:
            score = error / limit
        elif state and detector.series:
            found = detector.series.score_steady(detector.baseline, known, sums[2:], rate, state)
            if found is None:
                return None
            score, after = found
        elif rate == detector.false_alarm_rate:
            score = sums[2] if len(sums) == 3 else sums[2:].min(axis=0)
        elif np.count_nonzero(sums[2:] >= CERTAIN_SCORE):
            return None  # a constant may have moved, and that score is the same at any rate
        else:
            usual, regimes = detector.false_alarm_rate, detector.baseline.regimes
            score = (sums[2:] * [[each.limit(usual) / each.limit(rate)] for each in regimes]).min(0)
        return self._with_extras(flagged(score, error, limit, t2), rows, question), after

    @unchecked
    def _score_general(
        self, rows: Floats, question: Question, state: SeriesState | None
    ) -> tuple[Scored, SeriesState | None]:
        detector, gaps, recent, after = self.detector, np.isnan(rows), None, None
        if detector is None:
            filled, regimes = self.fill(rows), np.zeros(len(rows), dtype=np.int64)
            error, t2 = self.projection.distances(filled)
            scored: Scored = {"reconstruction_error": error, "t2": t2}
        else:
            rate = question.false_alarm_rate or detector.false_alarm_rate
            match = detector.baseline.match(rows, rate)
            filled, regimes, score = match.filled, match.regime, match.score
            error, t2 = self.projection.distances(filled)
            share = 1.0 if filled is rows else self._gaussians[0].limit_share(gaps, rate)
            limit = self.projection.error_limit(detector.error.limit(rate) * share, t2)
            if detector.series:
                state = state or SeriesState.start(self.n_features)
                score, stuck, after = detector.series.score(detector.baseline, rows, rate, state)
                recent = Recent(stuck, match.score <= 1, state.blame)
            if not detector.weighted:
                score = np.maximum(error / limit, CERTAIN_SCORE * match.certain)
            scored = flagged(finite(score), error, limit, t2)
        finite(error + t2)
        if gaps.any():
            scored["missing"] = gaps.sum(axis=1)
        scored = self._with_extras(scored, filled, question)
        if "causes" in question.include:
            causes, blame = find_causes(self._gaussians, regimes, rows, recent, question.n_causes)
            finite(causes.share + causes.expected)
            scored["causes"] = causes
            if after and blame is not None:
                after = replace(after, blame=blame)
        return scored, after

    def _with_extras(self, scored: Scored, filled: Floats, question: Question) -> Scored:
        if question.include:
            self._add_extras(scored, filled, question)
        return scored

    @unchecked
    def _add_extras(self, scored: Scored, filled: Floats, question: Question) -> None:
        if "scores" in question.include:
            scored["scores"] = finite(self.projection.project(filled))
        if "reconstruction" in question.include:
            scored["reconstruction"] = finite(self.projection.reconstruct(filled))
        if "log_likelihood" in question.include:
            scored["log_likelihood"] = finite(self.projection.log_likelihood(filled))

    @cached_property
    def _height(self) -> int:
        return max(_PIECE_CELLS // self.n_features, _LEAST_PIECE_ROWS)

    @cached_property
    def _gaussians(self) -> list[Gaussian]:
        if self.detector is None:
            return [Gaussian.of_projection(self.projection)]
        return [regime.gaussian for regime in self.detector.baseline.regimes]

    @cached_property
    @unchecked
    def _fused(self) -> Fused | None:
        if self.n_features > FUSED_COLUMNS:
            return None
        if self.detector is None:
            return Fused(self.projection, (), REFERENCE_RATE)
        if self.detector.weighted:
            rate = REFERENCE_RATE if self.temporal else self.detector.false_alarm_rate
            return Fused(self.projection, self.detector.baseline.regimes, rate)
        if all(gaussian.varies.all() for gaussian in self._gaussians):
            return Fused(self.projection, (), REFERENCE_RATE)
        return None
