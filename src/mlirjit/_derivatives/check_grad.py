"""`check_grad`: both modes beside finite differences."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._derivatives.api import as_primals, jvp, vjp
from mlirjit._frontend.program.pytrees import Tree
from mlirjit._pullback import copied, is_inexact

_DIRECTIONS = 2
# The longest step, as a part of the argument.
_REACH = 1 / 16


def _dot(a: Sequence[Any], b: Sequence[Any], of: Callable[[Any], Any] = np.asarray) -> float:
    """With no conjugate, which is how a cotangent meets a tangent."""
    products = (x * np.asarray(y, complex) for x, y in zip(a, b, strict=True) if x is not None)
    return sum(float(of(product).sum().real) for product in products)


def _leaves(value: Any) -> list[Any]:
    return Tree(None, value).leaves


def _like(values: Any, leaf: Any) -> Any:
    return np.asarray(values, leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(values)


def _estimate(
    height: Callable[[float], float], noise: float, epsilon: float
) -> tuple[float, float]:
    """The slope at zero, and how far that may be out.

    A long step sees curvature and kinks, and a short one sees rounding. The best is the one that
    agrees most with its neighbours.
    """
    steps = list(
        itertools.takewhile(lambda step: step > 64 * epsilon, (4.0**-k for k in range(40)))
    )
    ends, middle = [(height(step), height(-step)) for step in steps], height(0)
    slopes = [(a - b) / (2 * step) for (a, b), step in zip(ends, steps, strict=True)]
    # The arguments are rounded too, which the curvature turns into a slope.
    roundings = [
        noise / step + epsilon * abs(a + b - 2 * middle) / (_REACH * step**2)
        for (a, b), step in zip(ends, steps, strict=True)
    ]
    # Where rounding has swallowed a step, its neighbours agree with it all too well.
    while len(slopes) > 3 and slopes[-1] == 0 and any(slopes[:-1]):
        slopes.pop()
    gaps = np.abs(np.diff(slopes))
    # Cancellation inside the function shows only in how the shorter steps disagree.
    jitter = np.fmax.accumulate((gaps * steps[: len(gaps)])[::-1])[::-1]
    errors = {
        i: max(gaps[i - 1], jitter[i] / steps[i]) + roundings[i]
        for i in range(1, len(gaps))
        if np.isfinite(gaps[i - 1 : i + 1]).all()
    }
    best = min(errors, key=errors.__getitem__, default=0)
    return slopes[best], errors.get(best, 0)


def _chosen(primals: tuple[Any, ...], argnums: Any) -> tuple[tuple[Any, ...], list[int]]:
    """A Python int that is named becomes a float."""
    if argnums is None:
        return primals, list(range(len(primals)))
    numbers = np.atleast_1d(argnums).tolist()
    if not all(type(n) is int and -len(primals) <= n < len(primals) for n in numbers):
        raise TypeError(f"argnums: expected places among {len(primals)} arguments, got {argnums}")
    numbers = [n % len(primals) for n in numbers]
    named = (float(x) if type(x) is int and i in numbers else x for i, x in enumerate(primals))
    return tuple(named), numbers


def check_grad(
    function: Callable[..., Any],
    *arguments: Any,
    argnums: int | Sequence[int] | None = None,
    rtol: float | None = None,
) -> bool:
    """Raises AssertionError unless reverse mode, forward mode and finite differences agree.

    Each float argument, or each of `argnums`, is varied along a few fixed random directions. The
    arguments are left as they are. Returns True.
    """
    primals, numbers = _chosen(as_primals(function, arguments), argnums)
    tree, normal = Tree(None, primals), np.random.default_rng(0).normal
    leaves = tree.leaves
    places = tree.filled(range(len(leaves)))
    chosen = [(n, at) for n in numbers for at in _leaves(places[n]) if is_inexact(leaves[at])]
    chosen = [(n, at) for n, at in chosen if not tree.are_settings[at]]
    if not chosen:
        raise TypeError("check_grad(): none of the arguments is a float or an array of floats")
    result, pullback = vjp(function, *copied(primals))
    outputs = _leaves(result)
    floats = filter(is_inexact, [*outputs, *(leaves[at] for _, at in chosen)])
    epsilon = max(float(np.finfo(np.result_type(x)).eps) for x in floats)

    def draw(like: Any) -> Any:
        real = normal(size=np.shape(like))
        return real + 1j * normal(size=np.shape(like)) if np.iscomplexobj(like) else real

    def along(at: int, direction: Any, step: float) -> tuple[Any, ...]:
        moved = [*leaves[:at], _like(leaves[at] + step * direction, direction), *leaves[at + 1 :]]
        only = [direction if i == at else None for i in range(len(leaves))]
        return jvp(function, copied(tree.filled(moved)), tree.filled(only))

    def height(weights: Sequence[Any], at: int, direction: Any, step: float) -> float:
        try:
            with np.errstate(all="ignore"):
                return _dot(weights, _leaves(along(at, direction, step)[0]))
        except (ArithmeticError, ValueError, IndexError, AssertionError):
            return math.nan

    for _, (number, at) in itertools.product(range(_DIRECTIONS), chosen):
        x = leaves[at]
        weights = [_like(draw(y), y) if is_inexact(y) else None for y in outputs]
        direction = _like(draw(x) * np.where(x == 0, 1, abs(x)) * _REACH, x)
        gradient = [_leaves(pullback(Tree(None, result).filled(weights)))[at]]
        changes = _leaves(along(at, direction, 0)[1])
        reverse, forward = _dot(gradient, [direction]), _dot(weights, changes)
        noise = epsilon * (_dot(weights, outputs, np.abs) + _dot(gradient, [x], np.abs))
        slope, error = _estimate(functools.partial(height, weights, at, direction), noise, epsilon)
        allowed = (rtol or 5 * epsilon ** (1 / 3)) * _dot(weights, changes, np.abs) + 4 * error
        if not (abs(reverse - forward) <= allowed and abs(slope - forward) <= allowed):
            raise AssertionError(
                f"the derivatives by argument {number} differ: {reverse} in reverse mode, "
                f"{forward} in forward mode, and {slope} by finite differences"
            )
    return True
