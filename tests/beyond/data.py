"""Curved and sparse rows, and the way to post a sparse matrix."""

import io

import numpy as np
from scipy import sparse

NPZ = {"Content-Type": "application/x-npz"}


def ring(n, seed=0, noise=0.05):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angles), np.sin(angles)] + random.normal(0, noise, (n, 2))


def documents(n, d, seed=0, length=30):
    """Word counts from five topics, which are the same whatever the seed."""
    topics = np.random.default_rng(d).dirichlet(np.full(d, 0.1), 5)
    random = np.random.default_rng(seed)
    counts = random.multinomial(length, topics[random.integers(5, size=n)])
    return sparse.csr_array(counts.astype(float))


def npz(matrix):
    buffer = io.BytesIO()
    sparse.save_npz(buffer, matrix)
    return buffer.getvalue()


def post_npz(http, path, matrix, **options):
    content = matrix if isinstance(matrix, bytes) else npz(matrix)
    return http.post(f"/v1/models/{path}", content=content, headers=NPZ, params=options)


def aligned(found, expected):
    """`found` with each column's sign turned to that of `expected`."""
    found = np.asarray(found)
    return found * np.sign((found * expected).sum(axis=0))
