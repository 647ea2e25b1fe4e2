"""A normal distribution: how far rows are from it, and what it expects in their gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaserve.pca.arrays import Flags, Floats, Integers
from pcaserve.pca.blocks import cache_height, slices
from pcaserve.pca.detection.tail import chi_square
from pcaserve.pca.projection import Projection

# Up to this many columns, d × d matrices are cheap enough to build and solve.
DENSE_COLUMNS = 384
# A constant may come back as float32, and a constant 0 as the remains of a subtraction.
_RELATIVE_ROUND_OFF = 2 * float(np.finfo(np.float32).eps)
_ROUND_OFF_OF_ZERO = 1e-14
# The least variance of any direction, as a share of the largest, that keeps solves accurate.
_LEAST_VARIANCE = 1e-10
# 2 MB of linear systems are solved at a time.
_SOLVED_CELLS = 2**18


def has_gaps(rows: Floats) -> bool:
    """One fast pass with no temporary. Squares can overflow, but only a NaN makes their sum NaN."""
    return math.isnan(np.vdot(rows, rows))


@dataclass(frozen=True)
class Gaussian:
    """In units z = (row − mean) / scale: `variances` along `axes`, and `rest` across them.

    That form holds a full covariance as well as a few directions of very wide data.
    """

    mean: Floats  # d
    scale: Floats  # d; 0 marks a constant column, which has no part in distances
    axes: Floats  # r × d, orthonormal
    variances: Floats  # r, none below rest
    rest: float

    @classmethod
    def of_projection(cls, projection: Projection) -> "Gaussian":
        """Probabilistic PCA, for a model that has no detector."""
        variances = projection.explained_variance / projection.explained_variance[0]
        rest = max(projection.residual_variance / projection.explained_variance[0], _LEAST_VARIANCE)
        scale = projection.scale * np.sqrt(projection.explained_variance[0])
        axes = projection.components
        return cls(projection.mean, scale, axes, np.maximum(variances, rest), float(rest))

    @cached_property
    def varies(self) -> Flags:
        return self.scale > 0

    @cached_property
    def n_varying(self) -> int:
        return int(self.varies.sum())

    @cached_property
    def tolerance(self) -> Floats:
        """How far each column may lie from its mean, if it is constant, without having moved."""
        return np.where(self.mean == 0, _ROUND_OFF_OF_ZERO, _RELATIVE_ROUND_OFF * abs(self.mean))

    def moved(self, rows: Floats) -> Flags:
        """For each row and each constant column, whether it has left its value."""
        columns, values, tolerances = self._constants
        return abs(rows.take(columns, axis=1) - values) > tolerances

    def whitener(self) -> Floats:
        """W such that ‖(row − mean) W‖² is the distance. Up to d × d, so not for wide data."""
        if len(self.axes) >= self.n_varying:
            return self._leading_whitener
        across = (np.eye(len(self.mean)) - self.axes.T @ self.axes) / self.rest**0.5
        return np.asarray(self._leading_whitener @ self.axes + self._gain[:, None] * across)

    def distance(self, rows: Floats) -> Floats:
        """Squared Mahalanobis distances of complete rows. After `fill`, of the observed cells."""
        height = cache_height(len(self.mean))
        if len(rows) > height:
            return np.concatenate([self.distance(rows[part]) for part in slices(len(rows), height)])
        centred = rows - self.mean
        along = centred @ self._leading_whitener
        distance: Floats = np.vecdot(along, along)
        if len(self.axes) < self.n_varying:
            centred *= self._gain
            # This difference may cancel, but only to far below what `rest` is allowed to be.
            across = np.vecdot(centred, centred) - (along * along) @ self.variances
            distance += np.maximum(across, 0) / self.rest
        return distance

    def limit_share(self, gaps: Flags, rate: float) -> Floats:
        """What share of a complete row's limit holds for each row with these gaps."""
        observed = np.maximum(self.n_varying - (gaps & self.varies).sum(axis=1), 1.0)
        return np.asarray(chi_square(observed, rate) / chi_square(max(self.n_varying, 1.0), rate))

    def fill(self, rows: Floats) -> Floats:
        """The rows with each gap set to its mean given the row's other cells."""
        if not has_gaps(rows):
            return rows
        gaps = np.isnan(rows)
        z = np.where(gaps, 0.0, (rows - self.mean) * self._gain)
        for members, columns in self._gap_groups(gaps):
            z[members[:, None], columns] = self._expected(z[members], columns)
        return np.where(gaps, self.mean + z * self.scale, rows)

    def surprises(self, rows: Floats) -> tuple[Floats, Floats]:
        """For every cell, the distance that its row would lose without it, and its expected value.

        Both are given the row's other observed cells.
        """
        gaps, filled = np.isnan(rows), self.fill(rows)
        z = (filled - self.mean) * self._gain
        pull = np.where(gaps, 0.0, z - z @ self._loadings @ self._loadings.T)
        stiffness = np.tile(self._stiffness, (len(rows), 1))
        if len(self.mean) <= DENSE_COLUMNS:  # among more columns, one gap changes little
            for members, columns in self._gap_groups(gaps):
                links = self._precision[columns]
                solved = np.linalg.solve(self._precision_among(columns), links)
                stiffness[members] -= np.vecdot(links.mT, solved.mT)
        step = pull / np.maximum(stiffness, _LEAST_VARIANCE)
        return pull * step / self.rest, np.where(self.varies, filled - step * self.scale, self.mean)

    def lone_deviation(self) -> Floats:
        """Each column's standard deviation given all the others."""
        return self.scale * np.sqrt(self.rest / self._stiffness)

    def leading_columns(self, count: int) -> "Gaussian":
        """The distribution of the first columns alone."""
        scale = self.scale[:count]
        factor = (self.axes[:, :count].T * np.sqrt(self.variances - self.rest))[scale > 0]
        directions, singular, _ = np.linalg.svd(factor, full_matrices=False)
        axes = np.zeros((len(singular), count))
        axes[:, scale > 0] = directions.T
        return Gaussian(self.mean[:count], scale, axes, singular**2 + self.rest, self.rest)

    def _gap_groups(self, gaps: Flags) -> Iterator[tuple[Integers, Integers]]:
        """Rows with equally many gaps, and their gaps' columns: such rows are solved together."""
        counts = gaps.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            height = _SOLVED_CELLS // (count * max(len(self.axes), 1)) + 1
            for members in (alike[part] for part in slices(len(alike), height)):
                yield members, np.nonzero(gaps[members])[1].reshape(-1, count)

    def _expected(self, z: Floats, columns: Integers) -> Floats:
        """The values for n × m gaps, now 0 in z, that make each row's distance least."""
        along = z @ self._loadings
        if len(self.mean) <= DENSE_COLUMNS:
            drive = np.take_along_axis(along @ self._loadings.T, columns, axis=1)
            return _solve(self._precision_among(columns), drive[..., None])[..., 0]
        missing = self._loadings[columns]
        count, rank = missing.shape[1:]
        if count <= rank:
            system = np.eye(count) - missing @ missing.mT
            return _solve(system, missing @ along[..., None])[..., 0]
        system = np.eye(rank) - missing.mT @ missing  # Woodbury's identity: the smaller system
        return (missing @ np.linalg.solve(system, along[..., None]))[..., 0]

    def _precision_among(self, columns: Integers) -> Floats:
        return self._precision.take(columns[:, :, None] * len(self.mean) + columns[:, None, :])

    @cached_property
    def _constants(self) -> tuple[Integers, Floats, Floats]:
        columns = np.flatnonzero(~self.varies)
        return columns, self.mean[None, columns], self.tolerance[None, columns]

    @cached_property
    def _gain(self) -> Floats:
        return 1 / np.where(self.varies, self.scale, np.inf)

    @cached_property
    def _leading_whitener(self) -> Floats:
        return np.multiply(self.axes.T / np.sqrt(self.variances), self._gain[:, None], order="C")

    @cached_property
    def _loadings(self) -> Floats:
        """U, d × r, such that the precision of z is (I − UUᵀ) / rest."""
        return np.multiply(self.axes.T, np.sqrt(1 - self.rest / self.variances), order="C")

    @cached_property
    def _stiffness(self) -> Floats:
        """The diagonal of I − UUᵀ."""
        return np.asarray(1 - np.vecdot(self._loadings, self._loadings))

    @cached_property
    def _precision(self) -> Floats:
        return np.eye(len(self.mean)) - self._loadings @ self._loadings.T


def _solve(systems: Floats, sides: Floats) -> Floats:
    return np.asarray(np.linalg.solve(systems, sides), np.float64)
