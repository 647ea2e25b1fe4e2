"""The hardware, and which core runs what. Linux only."""

import os
import platform
import re
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import psutil
import scipy.linalg  # noqa: F401  (loads both BLAS libraries, for threadpoolctl to find)
from threadpoolctl import threadpool_info, threadpool_limits

ALL_CORES = frozenset(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE = {max(ALL_CORES)}, {min(ALL_CORES)}
_LIBRARIES = ("pcaserve", "numpy", "scipy", "scikit-learn", "pandas", "fastapi", "uvicorn")


@contextmanager
def on_cores(cores):
    """Keep this thread, and the processes that it starts meanwhile, on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        with threadpool_limits(len(cores)):
            yield
    finally:
        os.sched_setaffinity(0, before)


def describe():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernels = {
        f"{library['internal_api']} {library['version']} ({library.get('architecture')} kernel)"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    return (
        f"{named[1] if named else platform.machine()}, {len(ALL_CORES)} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f} at the "
        f"start; {', '.join(sorted(kernels))}.\nPython {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in _LIBRARIES)}."
    )
