"""Sharing a fit's independent pieces of work among threads.

BLAS's own threads gain little on thin products, and nothing on the passes between them. So the
threads that it was given take whole pieces instead. Results do not depend on their number.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which the controller must find)
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Waking a thread takes longer than a pass over fewer cells than this.
_LEAST_CELLS = 2**15
# 256 MB for the pieces in progress. Products of larger ones keep BLAS's own threads busy.
_MOST_CELLS = 2**25


def in_parallel(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], cells: int
) -> Iterator[Result]:
    """As `map`, where the work on one piece holds about so many cells."""
    threads = _blas_threads() if cells >= _LEAST_CELLS else 1
    if threads == 1 or threads * cells > _MOST_CELLS:
        yield from map(work, pieces)
        return
    begun = deque[Future[Result]]()
    with _blas().limit(limits=1):
        for piece in pieces:
            # NumPy keeps its handling of overflow in the context.
            begun.append(_pool(threads).submit(copy_context().run, work, piece))
            if len(begun) > 2 * threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def _blas_threads() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "fitting")
