"""Threads: a pool sized to the cores that this process may use, and a limit for BLAS."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from joblib import cpu_count
lazy from threadpoolctl import ThreadpoolController


def get_thread_count() -> int:
    """Count the threads to use: ``OMP_NUM_THREADS`` if it is set, and otherwise one per core."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or 0) or cpu_count()


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Compute ``map(function, items)`` in threads, which helps if ``function`` releases the GIL."""
    if len(items) < 2 or get_thread_count() == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(get_thread_count()) as pool:
        # buffersize limits how many results wait in memory.
        yield from pool.map(function, items, buffersize=32 * get_thread_count())


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread. On small matrices, further ones busy-wait and slow the other threads."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_controller() -> ThreadpoolController:
    """Find the loaded BLAS libraries once, since that takes milliseconds."""
    import scipy.linalg  # noqa: F401  SciPy's wheels have their own BLAS, which must be loaded

    return ThreadpoolController()
