"""Numba's types, for signatures and for overloads."""

from __future__ import annotations

from typing import Any

from mlirjit._values.numba_types import NAMES, Type, from_dtype

globals().update(NAMES)
__all__ = list(NAMES)


def _domain(codes: str) -> frozenset[Type]:
    return frozenset(map(from_dtype, codes))


signed_domain, unsigned_domain = _domain("bhil"), _domain("BHIL")
real_domain, complex_domain = _domain("fd"), _domain("FD")
integer_domain = signed_domain | unsigned_domain
number_domain = integer_domain | real_domain | complex_domain


def unliteral(type_: Type) -> Type:
    return type_


def __getattr__(name: str) -> Any:
    """Any other class is one that no value of compiled code has."""
    if not name[0].isupper():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    members = {"__init__": lambda self, *_, **__: Type.__init__(self, name)}
    return globals().setdefault(name, type(name, (Type,), members))
