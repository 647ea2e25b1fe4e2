"""Rules for k, the number of components to keep."""

import numpy as np
from scipy.special import gammaln

from pcaserve.pca.arrays import Floats
from pcaserve.pca.recipe import ComponentRule
from pcaserve.pca.solvers.problem import Problem

# Shares closer than this count as equal, so that rounding and row order do not decide k.
_TIE = 1e-12


def count_components(rule: ComponentRule, shares: Floats, problem: Problem) -> int:
    """k for a descending spectrum that sums to 1, with exact zeros where there is no variance."""
    rank = int(np.count_nonzero(shares))
    if isinstance(rule, int):
        return rule
    if isinstance(rule, float):
        return min(int(np.searchsorted(np.cumsum(shares), rule + _TIE, side="right")) + 1, rank)
    if rule == "all":
        return len(shares)
    possible = problem.possible_rank
    if rule == "elbow":
        return _elbow(shares[:possible])
    if rank < possible:  # without noise the evidence for the rank is infinite
        return rank
    # Wide data is read as its transpose, which has the same spectrum.
    return _minka(shares[:possible], max(problem.summary.count, problem.n_varying))


def _elbow(shares: Floats) -> int:
    """The components before the point of the scree plot that lies farthest below its chord."""
    depth = np.linspace(shares[0], shares[-1], len(shares)) - shares
    return max(int(np.argmax(depth >= depth.max() - _TIE)), 1)


def _minka(values: Floats, n: float) -> int:
    """The k with the most evidence under probabilistic PCA, in Minka's Laplace approximation."""
    d = len(values)
    tails = np.cumsum(values[::-1])[::-1]
    best, best_evidence = 1, -np.inf
    kept_terms = 0.0  # the terms that gain one summand with each component kept
    for k in range(1, d):
        last, half = values[k - 1], (d - k + 1) / 2
        kept_terms += gammaln(half) - half * np.log(np.pi) - np.log(2) - n / 2 * np.log(last)
        kept_terms -= (_log_gaps(last, values[k:]) + _log_gaps(1 / last, 1 / values[: k - 1])) / 2
        if last - values[k] <= _TIE * last:
            continue  # nothing sets this component apart from the next
        noise = tails[k] / (d - k)
        angles = d * k - k * (k + 1) / 2
        evidence = (
            kept_terms
            - (d - k) / 2 * (n * np.log(noise) + _log_gaps(1 / noise, 1 / values[:k]))
            + (angles + k) / 2 * np.log(2 * np.pi / n)
        )
        if evidence > best_evidence:
            best, best_evidence = k, evidence
    return best


def _log_gaps(larger: float, smaller: Floats) -> float:
    return float(np.log(np.maximum(larger - smaller, _TIE * larger)).sum())
