"""Arrays put aside for later: in memory while they are few, then in a file."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kept: TypeAlias = Callable[[], NDArray[Any]]

_WRITER = ThreadPoolExecutor(1, "spool")  # each array is written while the next is made


class Spool:
    def __init__(self, path: Path | None, memory_bytes: int) -> None:
        """Without a path, everything stays in memory."""
        self._path = path
        self._room = memory_bytes
        self._writing: Future[int] | None = None

    def keep(self, array: NDArray[Any]) -> Kept:
        """Put an array aside, and give the function that fetches it."""
        self._room -= array.nbytes
        if self._path is None or self._room >= 0:
            return lambda: array
        if self._writing:
            self._writing.result()
        self._writing = _WRITER.submit(_append, self._path, np.ascontiguousarray(array))
        return partial(_fetch, self._path, self._writing, array.dtype, array.shape)


def _append(path: Path, array: NDArray[Any]) -> int:
    with path.open("ab") as file:
        file.write(array.data)
        return file.tell() - array.nbytes


def _fetch(
    path: Path, offset: Future[int], dtype: np.dtype[Any], shape: tuple[int, ...]
) -> NDArray[Any]:
    # A plain read, because mapped pages would count towards the process's memory.
    return np.fromfile(path, dtype, int(np.prod(shape)), offset=offset.result()).reshape(shape)
