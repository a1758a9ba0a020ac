"""Lets Numba's own compiled code call a jitted function. Each call goes through Python."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from mlirjit._values.numba_types import as_dtype


def _sample(type_: Any) -> Any:
    if hasattr(type_, "ndim"):
        return np.ones((2,) * type_.ndim, as_dtype(type_.dtype))
    if hasattr(type_, "types"):
        return tuple(map(_sample, type_.types))
    plain = {"int64": 1, "float64": 1.0, "none": None}
    return plain[type_.name] if type_.name in plain else as_dtype(type_).type(1)


def _with_any_layout(type_: Any) -> Any:
    if hasattr(type_, "types"):
        return sys.modules["numba"].types.Tuple(list(map(_with_any_layout, type_.types)))
    return type_.copy(layout="A") if hasattr(type_, "ndim") else type_


def numba_type_of(jitted: Any) -> Any:
    numba = sys.modules["numba"]

    def call(arguments: Any) -> Any:
        return jitted(*arguments)

    def stand_in(*arguments: Any) -> Any:
        return call(arguments)

    @numba.extending.overload(stand_in)  # type: ignore[untyped-decorator]
    def _for_types(*arguments: Any) -> Any:
        samples = (_sample(numba.types.unliteral(x)) for x in arguments)
        gives = _with_any_layout(numba.typeof(jitted._sample_result(*samples)))

        def body(*arguments: Any) -> Any:
            with numba.objmode(result=gives):
                result = call(arguments)
            return result

        return body

    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(stand_in)
