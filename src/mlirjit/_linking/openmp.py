"""The system's libomp, for programs in the omp dialect."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlirjit._errors import LinkError
from mlirjit._linking.tables import runtime_symbols
from mlirjit._native import host

_FILES = ("libomp.so.5", "libomp.so", "/usr/lib/llvm-22/lib/libomp.so", "libiomp5.so")
# In the order of an mlirjit_openmp.
_WRAPPED = (
    "__kmpc_fork_call",
    "__kmpc_barrier",
    "__kmpc_reduce",
    "__kmpc_reduce_nowait",
    "__kmpc_critical",
    "__kmpc_end_critical",
    "omp_get_num_threads",
)


def is_openmp(name: str) -> bool:
    return name.startswith(("__kmpc_", "omp_"))


@functools.cache
def _system_library() -> int:
    for file in _FILES:
        try:
            handle = host.open_library(file, False)
        except OSError:
            continue
        host.use_openmp([host.find_in_library(handle, name) for name in _WRAPPED])
        return handle
    raise LinkError(
        "the omp dialect needs LLVM's OpenMP runtime, and libomp.so was not found. Install it "
        "(libomp-dev on Debian, llvm-openmp on conda-forge), or name it in shared_libs"
    )


def find(name: str, in_libraries: Callable[[str], int], report_faults: bool) -> int:
    """From one of the user's libraries, as it is; otherwise from the system's."""
    if address := in_libraries(name):
        return address
    address = host.find_in_library(_system_library(), name)
    wrapper = runtime_symbols().get(f"mlirjit{name}")
    return wrapper.address if wrapper and report_faults else address
