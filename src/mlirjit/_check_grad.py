"""`check_grad`: both modes beside finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._derivatives import as_primals, jvp, vjp
from mlirjit._frontend.python.trees import leaves_of, shaped_like
from mlirjit._pullback import copied, is_float

_DIRECTIONS = 2


def _dot(a: Sequence[Any], b: Sequence[Any]) -> float:
    pairs = zip(a, b, strict=True)
    return sum(float(np.sum(np.multiply(x, y, dtype=float))) for x, y in pairs if x is not None)


def _like(values: Any, leaf: Any) -> Any:
    return np.asarray(values, leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(values)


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
    primals, random = as_primals(function, arguments), np.random.default_rng(0)
    leaves = leaves_of(primals)
    places = shaped_like(primals, range(len(leaves)))
    numbers = range(len(primals)) if argnums is None else np.atleast_1d(argnums)
    chosen = [
        (n, place) for n in numbers for place in leaves_of(places[n]) if is_float(leaves[place])
    ]
    if not chosen:
        raise TypeError("check_grad(): none of the arguments is a float or an array of floats")
    result, pullback = vjp(function, *copied(primals))
    outputs = leaves_of(result)
    floats = filter(is_float, [*outputs, *(leaves[place] for _, place in chosen)])
    epsilon = max(float(np.finfo(np.result_type(x)).eps) for x in floats)

    def along(place: int, value: Any, direction: Any) -> tuple[Any, Any]:
        at = shaped_like(primals, [*leaves[:place], value, *leaves[place + 1 :]])
        only = [direction if i == place else None for i in range(len(leaves))]
        return jvp(function, copied(at), shaped_like(primals, only))

    for _ in range(_DIRECTIONS):
        weights = [
            _like(random.normal(size=np.shape(y)), y) if is_float(y) else None for y in outputs
        ]
        sizes = [None if w is None else abs(w) for w in weights]
        gradients = leaves_of(pullback(shaped_like(result, weights)))
        for number, place in chosen:
            x = leaves[place]
            direction = _like(random.normal(size=np.shape(x)) * np.where(x == 0, 1, abs(x)), x)
            reverse = _dot([gradients[place]], [direction])
            changes = leaves_of(along(place, x, direction)[1])
            forward = _dot(weights, changes)
            scale = _dot(sizes, [None if c is None else abs(c) for c in changes])
            allowed = (rtol or 10 * epsilon**0.4) * scale
            estimates = []
            # A long step may cross a kink, and a short one is mostly rounding.
            for step in epsilon ** (1 / 3) * np.array([1, 0.1, 0.01]):
                ends = [
                    along(place, _like(x + s * direction, x), direction)[0] for s in (step, -step)
                ]
                ahead, behind = (_dot(weights, leaves_of(end)) for end in ends)
                noise = (
                    16
                    * epsilon
                    * _dot(
                        sizes,
                        [y if w is None else abs(y) for y, w in zip(outputs, weights, strict=True)],
                    )
                    / step
                )
                estimates.append(((ahead - behind) / (2 * step), noise))
            noise = 16 * epsilon * _dot([abs(gradients[place])], [abs(direction)])
            if not abs(reverse - forward) <= allowed + noise or not any(
                abs(estimate - forward) <= allowed + error
                for estimate, error in estimates[: 3 if epsilon < 1e-10 else 2]
            ):
                raise AssertionError(
                    f"the derivatives by argument {number} differ: {reverse} in reverse mode, "
                    f"{forward} in forward mode, and {estimates[0][0]} by finite differences"
                )
    return True
