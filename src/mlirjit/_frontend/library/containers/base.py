"""What lists, dicts and sets have in common."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ops.elementwise import apply
from mlirjit._frontend.ops.registry import Overload, intrinsic
from mlirjit._frontend.values import heap
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import with_article
from mlirjit._frontend.values.numbers import LONGEST, Scalar, number
from mlirjit._frontend.values.values import Maybe, Method


def run(builder: Builder, function: Any, *arguments: Any, **keywords: Any) -> Any:
    """Emits a call. A function of this library is compiled, as an overload is."""
    name = getattr(getattr(function, "body", function), "__name__", "it").lstrip("_")
    return builder.host.call(builder, function, arguments, keywords, name)


# Python finds a NaN if it is the very same object, and compiled code has only its value.
NAN_SOUGHT = "compiled code cannot look for a NaN in a container that holds one; use math.isnan"


@intrinsic
def has_nan(builder: Builder, value: Any) -> Any:
    """Whether it is a NaN or a tuple with one. Numba never finds one, so its code need not ask."""
    no = number(builder, False)
    if isinstance(value, Maybe):
        return choose(value.is_there, lambda: has_nan(builder, value.value), lambda: no)
    if isinstance(value, tuple | list):
        return functools.reduce(Scalar.__or__, (has_nan(builder, x) for x in value), no)
    is_inexact = isinstance(value, Scalar) and value.dtype.kind in "fc"
    if not is_inexact or builder.host.gives_python_numbers:
        return no
    if value.constant is not None:
        return number(builder, bool(value.constant != value.constant))
    return apply(builder, "isnan", value).converted(bool)


class Container(heap.Reference):
    methods: ClassVar[dict[str, Any]]
    FORM: ClassVar[str]

    @classmethod
    def method(cls, body: Callable[..., Any]) -> Any:
        """Registers a method, whose body is plain Python, under its name with no underscore."""
        compiled = cls.methods[body.__name__.lstrip("_")] = Overload(body, checks=True)
        return compiled

    def describe(self) -> str:
        return with_article(self.kind.__name__)

    def header(self, place: int) -> Scalar:
        return heap.load(self.address, place, heap.Word.HEADER)

    def length(self, builder: Builder) -> Scalar:
        return self.header(0).within(0, LONGEST)

    def truth(self, builder: Builder) -> Scalar:
        return self.length(builder) > 0

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if name not in self.methods or not hasattr(self.kind, name):
            return super().get_attribute(builder, name)
        return Method(self.methods[name], self)

    def format(self, formats: Any) -> dict[str, Any]:
        slots = formats.of_slots(self.slots)
        return {"form": self.FORM, "class": formats.name_of(self.kind), "slots": slots}
