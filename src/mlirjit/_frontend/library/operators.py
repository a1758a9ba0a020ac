"""The `operator` module."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from mlirjit._frontend.library.prelude import integer
from mlirjit._frontend.ops.registry import overload

_BODIES: dict[Any, Callable[..., Any]] = {
    operator.add: lambda a, b: a + b,
    operator.sub: lambda a, b: a - b,
    operator.mul: lambda a, b: a * b,
    operator.matmul: lambda a, b: a @ b,
    operator.truediv: lambda a, b: a / b,
    operator.floordiv: lambda a, b: a // b,
    operator.mod: lambda a, b: a % b,
    operator.pow: lambda a, b: a**b,
    operator.lshift: lambda a, b: a << b,
    operator.rshift: lambda a, b: a >> b,
    operator.and_: lambda a, b: a & b,
    operator.or_: lambda a, b: a | b,
    operator.xor: lambda a, b: a ^ b,
    operator.eq: lambda a, b: a == b,
    operator.ne: lambda a, b: a != b,
    operator.lt: lambda a, b: a < b,
    operator.le: lambda a, b: a <= b,
    operator.gt: lambda a, b: a > b,
    operator.ge: lambda a, b: a >= b,
    operator.is_: lambda a, b: a is b,
    operator.is_not: lambda a, b: a is not b,
    operator.neg: lambda a: -a,
    operator.pos: lambda a: +a,
    operator.abs: lambda a: abs(a),
    operator.invert: lambda a: ~a,
    operator.inv: lambda a: ~a,
    operator.not_: lambda a: not a,
    operator.truth: lambda a: bool(a),
    operator.index: lambda a: integer(a),
    operator.contains: lambda a, b: b in a,
    operator.getitem: lambda a, b: a[b],
}
for _function, _body in _BODIES.items():
    overload(_function)(_body)


@overload(operator.setitem)
def _setitem(a: Any, b: Any, c: Any, /) -> None:
    a[b] = c


@overload(operator.itemgetter)
def _itemgetter(*keys: Any) -> Any:
    def get(owner: Any) -> Any:
        found = tuple(owner[key] for key in keys)
        return found if len(keys) > 1 else found[0]

    return get


def _in_place(name: str) -> None:
    @overload(getattr(operator, name))
    def update(a: Any, b: Any, /) -> Any:
        if name == "iadd":
            a += b
        elif name == "isub":
            a -= b
        elif name == "imul":
            a *= b
        elif name == "itruediv":
            a /= b
        elif name == "ifloordiv":
            a //= b
        elif name == "imod":
            a %= b
        elif name == "ipow":
            a **= b
        elif name == "ilshift":
            a <<= b
        elif name == "irshift":
            a >>= b
        elif name == "imatmul":
            a @= b
        elif name == "iand":
            a &= b
        elif name == "ior":
            a |= b
        else:
            a ^= b
        return a


for _name in "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split():  # noqa: SIM905
    _in_place(f"i{_name}")
