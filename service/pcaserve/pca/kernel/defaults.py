"""The choices that a kernel fit makes where its user has not."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist

from pcaserve.pca.arrays import Floats
from pcaserve.pca.kernel.function import Gaussian, Polynomial
from pcaserve.pca.recipe import Recipe

# Up to here an exact fit takes seconds. Past it, time goes with rows × landmarks².
_EXACT_ROWS, _LANDMARKS = 2000, 1000
_DEGREE, _COEF0 = 3, 1.0
_PAIRED_ROWS, _NEAR_PAIRS = 1000, 0.1
# In a short table a tenth is too few neighbours to tell a normal row by.
_LEAST_NEAR_ROWS = 25
# Many near-equal rows, as from an idle plant, must not make the kernel blind to the others.
_LEAST_NEAR_SHARE = 0.02


def with_defaults(recipe: Recipe, sample: Floats, n: int) -> Recipe:
    """The recipe with every kernel option set, given a scaled sample of the n rows."""
    landmarks = min(recipe.n_landmarks or (n if n <= _EXACT_ROWS else _LANDMARKS), n)
    if recipe.kernel == "rbf":
        return replace(recipe, gamma=recipe.gamma or _rbf_gamma(sample), n_landmarks=landmarks)
    return replace(
        recipe,
        gamma=recipe.gamma or len(sample) / float(np.vdot(sample, sample) or 1),
        degree=recipe.degree or _DEGREE,
        coef0=_COEF0 if recipe.coef0 is None else recipe.coef0,
        n_landmarks=landmarks,
    )


def _rbf_gamma(sample: Floats) -> float:
    """1 over the squared distance within which a tenth of the pairs of rows lie.

    The kernel then is narrow enough to follow a curve, and yet wide in many dimensions, where
    all rows are far apart.
    """
    squares = pdist(sample[:: len(sample) // _PAIRED_ROWS + 1], "sqeuclidean")
    share = min(max(_NEAR_PAIRS, _LEAST_NEAR_ROWS / len(sample)), 0.5)
    near, middle = np.quantile(squares[squares > 0] if squares.any() else [1.0], [share, 0.5])
    return 1 / float(max(near, _LEAST_NEAR_SHARE * middle))


def kernel_of(recipe: Recipe) -> Gaussian | Polynomial:
    assert recipe.gamma
    if recipe.degree is None or recipe.coef0 is None:
        return Gaussian(recipe.gamma)
    return Polynomial(recipe.gamma, recipe.degree, recipe.coef0)
