"""The compiler's description of a function, as objects."""

from __future__ import annotations

from mlirjit._values.elements import Element, find_element
from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

_NO_ELEMENT = Element("", 0)


class ValueSpec:
    """An argument, a result or a global."""

    def __init__(self, description: dict[str, Any], label: str) -> None:
        self.label = label
        self.name: str = description.get("name", "")
        self.text: str = description["text"]
        # One of scalar, memref, tensor, pointer and other.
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

    @property
    def is_array(self) -> bool:
        return self.kind in ("memref", "tensor")

    @property
    def is_unranked(self) -> bool:
        return self.is_array and self.shape is None

    @property
    def is_dense(self) -> bool:
        return self.kind == "tensor" or (self.shape is not None and self.strides is None)

    @property
    def is_supported(self) -> bool:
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

    def convert(self, value: object) -> Any:
        """`value` in the form that packing takes, or an error that says what is wrong with it."""
        from mlirjit._values.convert import convert

        return convert(self, value)

    def dense_copy(self, value: object) -> NDArray[Any]:
        """A callback's result, in the layout of this type and with no gaps."""
        from mlirjit._values.convert import dense_copy

        return dense_copy(self, value)


class FunctionSpec:
    def __init__(self, description: dict[str, Any]) -> None:
        self.name: str = description["name"]
        self.text: str = description["text"]
        self.arguments = [
            ValueSpec(argument, self._label("argument", position, argument.get("name")))
            for position, argument in enumerate(description["arguments"])
        ]
        self.results = [
            ValueSpec(result, self._label("result", position, None))
            for position, result in enumerate(description["results"])
        ]
        # If so, the last seven arguments are those of a launch.
        self.is_kernel: bool = description.get("kernel", False)
        # Whether it may write to a global. Files that do not say so may hold any function.
        self.changes_state: bool = description.get("changes_state", True)
        # A template of what a Python function returns, unless that is just its results.
        self.returns: str = description.get("returns", "")
        # Why it cannot be called, or "".
        self.obstacle: str = next(
            (
                f"Python has nothing to stand for {value.text}"
                for value in self.arguments + self.results
                if not value.is_supported
            ),
            description["obstacle"],
        )

    @property
    def given_arguments(self) -> list[ValueSpec]:
        """Those that stand between a call's parentheses."""
        return self.arguments[: len(self.arguments) - 7 * self.is_kernel]

    def _label(self, role: str, position: int, name: str | None) -> str:
        return f"{self.name}() {role} {position}" + (f" ({name})" if name else "")

    def wrong_count(self, given: int) -> TypeError:
        count = len(self.given_arguments)
        given -= len(self.arguments) - count
        message = f"{self.name}() takes {count} argument{'s' * (count != 1)}, got {given}"
        if given < count:
            missing = self.arguments[given]
            message += f"; missing {missing.label.partition('() ')[2]}, {missing.text}"
        return TypeError(f"{message}\n  its type is {self.text}")
