"""How a process uses the machine: threads for linear algebra, and the allocator."""

import ctypes
import math
import os
import platform
from contextlib import suppress
from pathlib import Path

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def thread_environment(threads: int) -> dict[str, str]:
    """Variables that BLAS and Arrow read when they load."""
    libraries = ("OPENBLAS", "MKL", "OMP")
    return {f"{library}_NUM_THREADS": str(threads) for library in libraries}


def usable_cpus() -> int:
    """The cores this process may use. OpenBLAS on its own ignores a container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cpus, math.ceil(quota / period))
    return cpus


def reuse_large_buffers() -> None:
    """Stop glibc from returning each large buffer to the kernel, to fault it in again next time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
