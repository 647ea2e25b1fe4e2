"""Temporary folders that do not outlive their process by more than one restart."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcaserve.errors import Unavailable

_PREFIX = "pcaserve-scratch-"
_OUT_OF_SPACE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def owned_folder(parent: Path) -> Iterator[Path]:
    """A private folder, locked while this process lives. Unlocked ones are leftovers and go."""
    parent.mkdir(parents=True, exist_ok=True)
    for leftover in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(leftover):
            shutil.rmtree(leftover)
    # It gets its name only once it is locked, or a process that starts now could sweep it.
    folder = Path(tempfile.mkdtemp(dir=parent))
    with _locked(folder):
        folder = folder.rename(parent / f"{_PREFIX}{folder.name}").absolute()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _OUT_OF_SPACE:
            raise
        raise Unavailable(
            "disk_full",
            "The disk for temporary files is full. Retry later, or give PCASERVE_SCRATCH_DIR "
            "more room.",
        ) from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
