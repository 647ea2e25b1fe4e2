"""How a process uses the machine: threads for linear algebra, and the allocator."""

import ctypes
import math
import os
import platform
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
# Below these, a fit takes about a tenth of a second, or its products are too narrow to share out.
_THREADED_SIDE, _THREADED_PRODUCTS = 200, 4 * 10**9
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def thread_environment(arrow_threads: int) -> dict[str, str]:
    """Variables that BLAS and Arrow read when they load.

    BLAS gets one thread. Its threads wait for each other by spinning, so beside a busy server
    they make small products many times slower. Where a fit gets more, idle ones sleep at once:
    NumPy and SciPy each have a pool, and one's spinning would hold up the other's work.
    """
    return {
        "OPENBLAS_NUM_THREADS": "1",
        "OPENBLAS_THREAD_TIMEOUT": "4",
        "MKL_NUM_THREADS": "1",
        "OMP_NUM_THREADS": str(arrow_threads),
    }


def threads_for(height: int, width: int) -> AbstractContextManager[object]:
    """All usable cores for BLAS, where a matrix of this shape gains from them."""
    if (
        min(height, width) < _THREADED_SIDE
        or height * width * min(height, width) < _THREADED_PRODUCTS
    ):
        return nullcontext()
    from pcaserve.pca.parallel import using_threads  # it loads SciPy, which the server does without

    return using_threads(usable_cpus())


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
