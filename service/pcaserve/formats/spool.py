"""Arrays put aside for later: in memory while they are few, then in a file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kept: TypeAlias = Callable[[], NDArray[Any]]


class Spool:
    def __init__(self, path: Path | None, memory_bytes: int) -> None:
        """Without a path, everything stays in memory."""
        self._path = path
        self._room = memory_bytes

    def keep(self, array: NDArray[Any]) -> Kept:
        """Put an array aside, and give the function that fetches it."""
        self._room -= array.nbytes
        if self._path is None or self._room >= 0:
            return lambda: array
        with self._path.open("ab") as file:
            offset = file.tell()
            file.write(np.ascontiguousarray(array).data)
        return partial(_fetch, self._path, offset, array.dtype, array.shape)


def _fetch(path: Path, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    # A plain read, because mapped pages would count towards the process's memory.
    return np.fromfile(path, dtype, int(np.prod(shape)), offset=offset).reshape(shape)
