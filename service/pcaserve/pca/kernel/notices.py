"""What a kernel fit tells its user about faults that it will not see."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcaserve.errors import listing
from pcaserve.pca.arrays import Floats
from pcaserve.pca.kernel.projection import Embedding
from pcaserve.pca.lineage import Notice
from pcaserve.pca.residual.model import ResidualModel

# An rbf error levels off. A limit past this share of that level leaves no room for faults.
_SATURATED = 0.9
# A normal column's deviation is 0.4 of the span from its 10th to its 90th percentile.
_SWOLLEN_SPANS = 2.0


def about_strength(
    model: ResidualModel,
    embedding: Embedding,
    sample: Floats,
    deviation: Floats,
    names: Sequence[str],
) -> Iterator[Notice]:
    if not model.tails:
        return
    low, high = np.quantile(sample, [0.1, 0.9], axis=0)
    swollen = np.flatnonzero((high > low) & (deviation > _SWOLLEN_SPANS * (high - low))).tolist()
    if swollen:
        yield Notice(
            "weak_detector",
            f"A few gross values set the scale of column {listing(names[at] for at in swollen)}, "
            "so the kernel hardly sees it. Remove their rows and fit again.",
        )
    elif model.limits()["reconstruction_error"] > _SATURATED * embedding.far_error:
        yield Notice(
            "weak_detector",
            "Some normal rows are as far from the others as this kernel can tell, so few "
            "faults will be flagged. Lower gamma, or fit on more rows.",
        )
