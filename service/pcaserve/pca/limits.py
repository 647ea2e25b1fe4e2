"""What every kind of model checks, and tells its user, when it sets a limit."""

import numpy as np

from pcaserve.errors import Invalid
from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.tail import Tail
from pcaserve.pca.lineage import Notice
from pcaserve.pca.recipe import DetectorName, Recipe

# Fewer held-out rows than this above a limit leave it to extrapolation.
_LEAST_ROWS_ABOVE = 2


def check_left_over(k: int, dimensions: int, recipe: Recipe, other: DetectorName = "none") -> None:
    if recipe.detector == "reconstruction" and k >= dimensions:
        raise Invalid(
            "invalid_option",
            f"detector=reconstruction flags what the components leave over, and {k} components "
            f"leave nothing. Ask for fewer with n_components, or use detector={other}.",
        )


def tails_of(errors: Floats, t2: Floats) -> tuple[Tail, Tail]:
    if not np.isfinite(errors.sum() + t2.sum()):
        raise Invalid(
            "out_of_range", "Some rows are too far from the rest to set limits. Check their units."
        )
    return Tail.of(errors), Tail.of(t2)


def about_row_count(count: int, rate: float) -> tuple[Notice, ...]:
    if count * rate >= _LEAST_ROWS_ABOVE:
        return ()
    detail = (
        f"A limit rests on only {count:,} held-out rows, too few to measure a false-alarm rate "
        f"of {rate:g}, so it is an extrapolation. More normal rows make it firmer."
    )
    return (Notice("few_rows", detail),)
