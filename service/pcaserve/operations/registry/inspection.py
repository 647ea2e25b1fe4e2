"""A version's arrays as JSON: its parameters, and the sample of scores for plots."""

import numpy as np
import orjson

from pcaserve.errors import TooLarge
from pcaserve.operations import compatibility
from pcaserve.operations.options import ParameterOptions
from pcaserve.operations.registry.served import Served
from pcaserve.pca.projection import Projection, leading_count
from pcaserve.pca.rows import Progress
from pcaserve.store import codec

MAX_COVARIANCE_COLUMNS = 4096


def parameter_cells(served: Served, options: ParameterOptions) -> int:
    """How many numbers `parameters` would write. Refuses what it could not."""
    compatibility.require(served.kind, *options.include)
    width = served.facts.n_features
    count = leading_count(options.n_components, served.facts.n_components)
    if options.include and width > MAX_COVARIANCE_COLUMNS:
        raise TooLarge(
            "too_many_columns",
            f"The covariance is given for up to {MAX_COVARIANCE_COLUMNS:,} columns. "
            "Build what you need of it from the components and noise_variance.",
        )
    return width * (count + (width if options.include else 0))


def parameters(served: Served, options: ParameterOptions, _progress: Progress) -> bytes:
    projection, leading = served.model.projection, slice(options.n_components)
    fields: dict[str, object] = {
        "columns": served.facts.columns,
        "mean": projection.mean,
        "scale": projection.scale,
        "explained_variance": projection.explained_variance[leading],
        "explained_variance_ratio": projection.explained_variance_ratio[leading],
        "singular_values": projection.singular_values[leading],
        "noise_variance": projection.noise_variance,
        "spectrum": projection.spectrum,
        "total_variance": projection.total_variance,
    }
    # A kernel's components are mixes of training rows, which a read key may not see.
    if isinstance(projection, Projection):
        fields["components"] = projection.components[leading]
        if options.include:
            fields["covariance"] = projection.covariance()
    return _json(served, fields)


def sample(served: Served, lineage: bytes) -> bytes:
    from pcaserve.pca.lineage import Lineage  # brings SciPy, which scoring does without

    kept = codec.decode(Lineage, lineage)
    return _json(served, {"scores": kept.preview, "rows": kept.preview_rows})


def _json(served: Served, fields: dict[str, object]) -> bytes:
    return orjson.dumps(
        served.identity | fields, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY
    )
