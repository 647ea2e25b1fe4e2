"""Sharing a fit's independent pieces of work among threads.

BLAS's own threads gain little on thin products, and nothing on the passes between them. So the
threads that it was given take whole pieces instead.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which the controller must find)
from threadpoolctl import ThreadpoolController

from pcaserve.pca.arrays import Floats
from pcaserve.pca.blocks import slices

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Waking a thread takes longer than a pass over fewer cells than this.
_LEAST_CELLS = 2**15
# Up to five pieces for each thread are drawn at a time, within 64 MB. Where even one each would
# pass 256 MB, their products are large enough to keep BLAS's own threads busy.
_MOST_TURNS, _BATCH_CELLS, _MOST_CELLS = 5, 2**23, 2**25
# 4 MB: a piece of rows stays in cache between two products.
_PIECE_CELLS, _LEAST_PIECE_ROWS = 2**19, 16


def in_parallel(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], cells: int
) -> Iterator[Result]:
    """As `map`, where the work on one piece holds about so many cells."""
    threads = thread_count() if cells >= _LEAST_CELLS else 1
    if threads == 1 or threads * cells > _MOST_CELLS:
        return map(work, pieces)
    rest, turns = iter(pieces), min(_BATCH_CELLS // (threads * cells), _MOST_TURNS) or 1
    batches = iter(lambda: list(islice(rest, threads * turns)), [])
    return chain.from_iterable(_share(work, batch, threads) for batch in batches)


def in_pieces(work: Callable[[slice], Result], rows: Floats) -> Iterator[Result]:
    """The work's result for each stretch of the rows, in order."""
    height = max(_PIECE_CELLS // rows.shape[1], _LEAST_PIECE_ROWS)
    return in_parallel(work, slices(len(rows), height), min(rows.size, _PIECE_CELLS))


def using_threads(count: int) -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _blas().limit(limits=count)
    return limit


def thread_count() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


def _share(work: Callable[[Piece], Result], batch: list[Piece], threads: int) -> list[Result]:
    """The caller works too, so where the other cores are busy it loses nothing by sharing."""
    if len(batch) == 1:
        return [work(batch[0])]
    results: dict[int, Result] = {}
    waiting = deque(enumerate(batch))

    def take_turns() -> None:
        while True:
            try:
                place, piece = waiting.popleft()
            except IndexError:
                return
            results[place] = work(piece)

    with using_threads(1):
        # NumPy keeps its handling of overflow in the context.
        others = [
            _pool(threads - 1).submit(copy_context().run, take_turns) for _ in range(threads - 1)
        ]
        try:
            take_turns()
        finally:  # after an error too, BLAS gets its threads back only once nobody is in it
            waiting.clear()
            started = [other for other in others if not other.cancel()]
            wait(started)
    for other in started:
        other.result()
    return [results[place] for place in range(len(batch))]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "fitting")
