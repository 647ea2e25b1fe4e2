"""The kernels, as scikit-learn defines them."""

from dataclasses import dataclass

import numpy as np

from pcaserve.pca.arrays import Floats


@dataclass(frozen=True)
class Gaussian:
    """exp(−γ‖a − b‖²)"""

    gamma: float

    def between(self, a: Floats, b: Floats) -> Floats:
        values = a @ b.T
        values *= 2
        values -= np.vecdot(a, a)[:, None]
        values -= np.vecdot(b, b)
        values *= self.gamma
        return np.exp(values.clip(max=0, out=values), out=values)

    def own(self, rows: Floats) -> Floats:
        """Each row's kernel with itself."""
        return np.ones(len(rows))


@dataclass(frozen=True)
class Polynomial:
    """(γ a·b + coef0) ** degree"""

    gamma: float
    degree: int
    coef0: float

    def between(self, a: Floats, b: Floats) -> Floats:
        return self._of_products(a @ b.T)

    def own(self, rows: Floats) -> Floats:
        return self._of_products(np.vecdot(rows, rows))

    def _of_products(self, products: Floats) -> Floats:
        products *= self.gamma
        products += self.coef0
        values = products.copy()
        for _ in range(self.degree - 1):  # several times as fast as a power
            values *= products
        return values
