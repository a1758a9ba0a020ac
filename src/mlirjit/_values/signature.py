"""The compiler's description of a function, as objects."""

from __future__ import annotations

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._values.value_types import ValueType

if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray


class ValueSpec(ValueType):
    """An argument, a result or a global. The call path asks it to convert what does not fit."""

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
