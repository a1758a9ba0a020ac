"""The system's libomp, for programs in the omp dialect."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlirjit._errors import LinkError
from mlirjit._linking.tables import runtime_symbols
from mlirjit._native import host

_FILES = ("libomp.so.5", "libomp.so", "/usr/lib/llvm-22/lib/libomp.so", "libiomp5.so")
# The libomp that the runtime wraps, by the address of its __kmpc_fork_call. There is only one.
_wrapped: list[int] = []


def is_openmp(name: str) -> bool:
    return name.startswith(("__kmpc_", "omp_"))


@functools.cache
def _system_library() -> int:
    for file in _FILES:
        try:
            return host.open_library(file, False)
        except OSError:
            continue
    raise LinkError(
        "the omp dialect needs LLVM's OpenMP runtime, and libomp.so was not found. Install it "
        "(libomp-dev on Debian, llvm-openmp on conda-forge), or name it in shared_libs"
    )


def _in_system_library(name: str) -> int:
    return host.find_in_library(_system_library(), name)


def find(name: str, in_libraries: Callable[[str], int], report_faults: bool) -> int:
    """From the libomp among the user's libraries, or else from the system's."""
    if name in ("omp_target_alloc", "omp_target_free"):
        # These belong to the offloading runtime. Without one, the device is the host.
        return in_libraries(name) or runtime_symbols()[name].address
    in_libomp = in_libraries if in_libraries("__kmpc_fork_call") else _in_system_library
    address = in_libraries(name) or in_libomp(name)
    wrapper = runtime_symbols().get(f"mlirjit{name}")
    if not (wrapper and report_faults):
        return address
    if not _wrapped:
        # The runtime goes on calling it, so it must outlive the program that named it.
        host.pin_library(address)
        host.use_openmp(in_libomp)
        _wrapped.append(in_libomp("__kmpc_fork_call"))
    if _wrapped != [in_libomp("__kmpc_fork_call")]:
        raise LinkError(
            "this process already runs the omp dialect on another copy of libomp, and two cannot "
            "work side by side. Name the same one in shared_libs each time, or none"
        )
    return wrapper.address
