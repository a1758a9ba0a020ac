"""The type of an argument, a result or a global, as the compiler describes it."""

from __future__ import annotations

import functools

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._values.elements import Element, find_element

if TYPE_CHECKING:
    from typing import Any


_NO_ELEMENT = Element("", 0)


class ValueType:
    def __init__(self, description: dict[str, Any], label: str) -> None:
        self.label = label
        self.description = description
        # An importer ends a name with "=" if Python must pass that argument by keyword.
        self.name: str = description.get("name", "").removesuffix("=")
        self.is_keyword: bool = description.get("name", "").endswith("=")
        self.text: str = description["text"]
        # One of scalar, memref, tensor, pointer, sparse, struct, function and other.
        self.kind: str = description["kind"]
        self.element = find_element(description.get("element", "")) or _NO_ELEMENT
        # None stands for what the type leaves dynamic; `shape` is None if it is unranked.
        self.shape: list[int | None] | None = description.get("shape")
        self.strides: list[int | None] | None = description.get("strides")
        self.offset: int | None = description.get("offset", 0)
        self.written: bool = description.get("written", False)
        # Whether the program may hold on to it after the call.
        self.kept: bool = description.get("kept", False)
        # Whether it is a Python function's array or NumPy scalar.
        self.is_numpy: bool = description.get("numpy", False)
        # Of a memref in code that was lowered elsewhere: how much of it the code surely accesses,
        # or the function that a result's memory comes from.
        self.least_bytes: int = description.get("least_bytes", 0)
        self.allocator: str = description.get("allocator", "")

    @property
    def is_array(self) -> bool:
        return self.kind in ("memref", "tensor")

    @property
    def is_unranked(self) -> bool:
        return self.is_array and self.shape is None

    @property
    def is_dense(self) -> bool:
        if self.kind == "tensor" or self.element.is_unknown:
            return True
        return self.shape is not None and self.strides is None

    @property
    def is_composite(self) -> bool:
        """Whether Python code must turn it into something else for the call."""
        return self.kind in ("sparse", "struct", "function")

    @functools.cached_property
    def parts(self) -> list[ValueType]:
        """The members of a struct, or the buffers and sizes of a sparse tensor."""
        is_struct = self.kind == "struct"
        return [
            type(self)(part, f"{self.label}[{position}]" if is_struct else self.label)
            for position, part in enumerate(self.description.get("parts", ()))
        ]

    @property
    def is_supported(self) -> bool:
        if self.kind == "function":
            types = self.description["arguments"] + self.description["results"]
            return all(ValueType(type_, "").is_supported for type_ in types)
        if self.is_composite:
            return all(part.is_supported for part in self.parts)
        if self.is_array:
            return bool(self.element.dtype)
        if self.kind == "scalar":
            return self.element is not _NO_ELEMENT and self.element.is_scalar
        return self.kind == "pointer"

    @property
    def slots(self) -> int:
        if self.is_array:
            return 2 if self.shape is None else 3 + 2 * len(self.shape)
        return 2 if self.element.dtype.startswith("complex") else 1

    def is_own_scalar(self, value: Any) -> bool:
        """Whether it is a NumPy scalar that holds just what this type does."""
        kind = type(value)
        return kind.__module__ == "numpy" and kind.__name__ == self.element.dtype
