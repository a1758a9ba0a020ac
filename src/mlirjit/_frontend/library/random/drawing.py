"""What the distributions are written with: single draws, and arrays of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.library.prelude import NO_ITEMS, unwrapped
from mlirjit._frontend.ops.registry import Overload, intrinsic
from mlirjit._frontend.ops.streams import STREAM_METHODS, Stream
from mlirjit._frontend.values.coercions import as_dtype
from mlirjit._frontend.values.numbers import UINT64, Scalar, from_value, number
from mlirjit._values.generators import GENERATOR, RANDOM_STATE


def method(*kinds: int) -> Callable[[Callable[..., Any]], Overload]:
    """Of these kinds of generator, or of both of NumPy's."""

    def register(body: Callable[..., Any]) -> Overload:
        compiled = Overload(body, uses_libm=True)
        for kind in kinds or (GENERATOR, RANDOM_STATE):
            STREAM_METHODS[kind][body.__name__.lstrip("_")] = compiled
        return compiled

    return register


@intrinsic
def draw(builder: Builder, stream: Stream, callee: str, gives: Any, *arguments: Any) -> Any:
    """A name with no dot is that of one of NumPy's distributions."""
    callee = callee if "." in callee else f"numpy.random_{callee}"
    dtype = None if gives is None else as_dtype(gives)
    value = stream.draw(builder, callee, arguments, dtype)
    return None if dtype is None else from_value(builder, value)


@intrinsic
def uniform(builder: Builder, stream: Stream) -> Scalar:
    return from_value(builder, stream.uniform(builder))


word = intrinsic(
    lambda builder, stream: from_value(builder, stream.word(builder)).converted(UINT64)
)
is_legacy = intrinsic(lambda builder, stream: number(builder, stream.kind == RANDOM_STATE))
binomial_cache = intrinsic(lambda builder, stream: stream.binomial_cache(builder))


def are_numbers(*values: Any) -> Any:
    rank = 0
    for value in values:
        rank += np.ndim(value)
    return rank == 0


def shape_for(size: Any, *parameters: Any) -> Any:
    if size is not None:
        return tuple(size) if isinstance(size, tuple | list) else (size,)
    shape = ()
    for parameter in parameters:
        shape = np.broadcast_shapes(shape, np.shape(parameter))
    return shape


def _each_at(at: Any, *parameters: Any) -> Any:
    return tuple(parameter[at] if np.ndim(parameter) else parameter for parameter in parameters)


def drawn(one: Any, stream: Any, size: Any, dtype: Any, *parameters: Any) -> Any:
    """A number, or an array of them in C's order. `one` gets the parameters' items."""
    if size is None and are_numbers(*parameters):
        return np.dtype(dtype).type(one(stream, *parameters))
    result, views = np.empty(shape_for(size, *parameters), dtype), NO_ITEMS
    for parameter in parameters:
        is_array = np.ndim(parameter) > 0
        views = (*views, np.broadcast_to(parameter, result.shape) if is_array else parameter)
    if are_numbers(*parameters):
        line = result.ravel()
        for i in range(len(line)):
            line[i] = one(stream, *parameters)
    else:
        for at in np.ndindex(result.shape):
            result[at] = one(stream, *_each_at(at, *views))
    return result


def sample(one: Any, stream: Any, size: Any, dtype: Any, *parameters: Any) -> Any:
    """As `drawn`, but a single number is Python's."""
    result = drawn(one, stream, size, dtype, *parameters)
    return result if isinstance(result, np.ndarray) else result.item()


def real(value: Any) -> Any:
    return unwrapped(np.asarray(value, float)) if np.ndim(value) else np.float64(value)


def refuse_if(is_wrong: Any, message: Any) -> None:
    if is_wrong.any() if np.ndim(is_wrong) else is_wrong:
        raise ValueError(message)


def positive(name: Any, value: Any) -> Any:
    x = real(value)
    refuse_if(x <= 0, name + " <= 0")
    return x


def non_negative(name: Any, value: Any) -> Any:
    x = real(value)
    refuse_if(np.signbit(x) & (x == x), name + " < 0")
    return x


def probability(name: Any, value: Any) -> Any:
    x = real(value)
    refuse_if(~((x >= 0) & (x <= 1)), name + " < 0, " + name + " > 1 or " + name + " is NaN")
    return x


def whole(name: Any, value: Any) -> Any:
    x = unwrapped(np.asarray(value).astype(np.int64)) if np.ndim(value) else np.int64(value)
    refuse_if(x < 0, name + " < 0")
    return x
