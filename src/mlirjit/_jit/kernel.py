"""`kernel`: a Python function that runs once for each thread of a grid of blocks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack, overload

from mlirjit._base.options import Hook, options_from
from mlirjit._jit.dispatch import JitOptions, Jitted, P
from mlirjit._native.dispatch import Launchable

if TYPE_CHECKING:
    from mlirjit._base.options import Trace


class KernelOptions(JitOptions, total=False):
    check_races: bool


class Kernel(Launchable, Jitted[P, None]):
    """What `kernel` makes. Launch it as `kernel[grid, block](arguments)`."""

    if TYPE_CHECKING:

        def __getitem__(self, geometry: tuple[Any, ...]) -> Callable[P, None]: ...

    def __repr__(self) -> str:
        return f"<mlirjit.kernel {self.py_func.__qualname__}{self._signature}>"


@overload
def kernel(function: Callable[P, None], /, **options: Unpack[KernelOptions]) -> Kernel[P]: ...
@overload
def kernel(**options: Unpack[KernelOptions]) -> Callable[[Callable[P, None]], Kernel[P]]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    opt_level: int = 3,
    pipeline: str | None = None,
    transform_mlir: Hook | None = None,
    translate: Hook | None = None,
    transform_llvm: Hook | None = None,
    checks: bool = True,
    fastmath: bool = False,
    parallel: bool = True,
    debug: bool = False,
    cache: bool = True,
    check_races: bool = False,
    trace: Trace | None = None,
) -> Any:
    """Compile a GPU-style kernel for the CPU, as `jit` compiles a function.

    Launch it as `kernel[grid, block](arguments)`, with ints or tuples of up to three. The options
    are `compile`'s.
    """
    options = options_from(locals())
    return (
        functools.partial(Kernel, options=options)
        if function is None
        else Kernel(function, options)
    )
