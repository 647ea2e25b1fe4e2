"""A PCA that another library fitted, given by its arrays."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from pcaserve.errors import Invalid
from pcaserve.pca.projection import Projection
from pcaserve.pca.rows import ARITHMETIC_EPSILON

# Loose enough for components that were computed in float32.
_ORTHONORMAL_TOLERANCE = 1e-4
# Squares of these, and their products, stay within float64.
_Number = Annotated[float, Field(ge=-1e100, le=1e100)]
_Variance = Annotated[float, Field(ge=0, le=1e200)]


class ForeignPca(BaseModel):
    """Its scores are `((row - mean) / scale) @ components.T`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    columns: list[str] | None = None
    mean: list[_Number] = Field(min_length=1)
    scale: list[Annotated[float, Field(gt=0, le=1e100)]]
    components: list[list[_Number]] = Field(min_length=1)
    explained_variance: list[_Variance]
    total_variance: _Variance = Field(gt=0)
    noise_variance: _Variance
    n_samples: int = Field(ge=2, le=2**53)
    whiten: bool = False

    def projection(self) -> Projection:
        width, variances = len(self.mean), np.array(self.explained_variance)
        lengths = {len(self.scale), len(self.columns or self.mean), *map(len, self.components)}
        if lengths != {width} or not len(variances) == len(self.components) <= width:
            raise _unusable(
                "columns, mean, scale and each component need one entry a column, and "
                "explained_variance one a component."
            )
        components, mean, scale = map(np.array, (self.components, self.mean, self.scale))
        if abs(components @ components.T - np.eye(len(components))).max() > _ORTHONORMAL_TOLERANCE:
            raise _unusable("The components must be orthonormal, with no whitening folded in.")
        if not 1e-200 < variances[0] <= self.total_variance * (1 + _ORTHONORMAL_TOLERANCE):
            raise _unusable("The first explained_variance must be above 0, and within the total.")
        if scale.min() < 1e-100:
            raise _unusable("A scale is below 1e-100. Rescale that column.")
        if (np.diff(variances) > 0).any():
            raise _unusable("explained_variance must descend.")
        return Projection(
            mean=mean,
            scale=scale,
            components=components,
            explained_variance=variances,
            explained_variance_ratio=variances / self.total_variance,
            singular_values=np.sqrt(variances * (self.n_samples - 1)),
            noise_variance=self.noise_variance,
            spectrum=variances,
            total_variance=self.total_variance,
            n_samples=self.n_samples,
            whiten=self.whiten,
            rounding=ARITHMETIC_EPSILON * np.hypot(mean / scale, np.sqrt(variances[0])),
        )


def _unusable(detail: str) -> Invalid:
    return Invalid("invalid_parameters", detail)
