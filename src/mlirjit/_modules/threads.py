"""The size of the thread pool."""

import operator

from mlirjit._modules.thread_limits import register_on_import
from mlirjit._native import host

register_on_import()


def set_num_threads(count: int) -> None:
    """Set how many threads a call may use, the calling one included."""
    count = operator.index(count)
    if not 1 <= count <= host.MAX_THREADS:
        raise ValueError(f"count: expected 1 to {host.MAX_THREADS} threads, got {count}")
    host.set_num_threads(count)


def get_num_threads() -> int:
    """How many threads a call may use.

    Until it is set, that is `MLIRJIT_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else the CPUs
    that the process may run on. threadpoolctl's limits set it too.
    """
    return host.get_num_threads()
