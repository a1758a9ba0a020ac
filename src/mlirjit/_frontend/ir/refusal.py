"""The two ways in which walking a piece of a function can end early."""

from __future__ import annotations


class Refusal(Exception):
    """It cannot be compiled. Whoever knows where it is makes a CompileError of this."""

    def __init__(self, message: str, hint: str = "") -> None:
        self.message = message
        self.hint = hint

    @property
    def notes(self) -> list[str]:
        """The hint, as the details of a CompileError."""
        return [f"hint: {self.hint}"] if self.hint else []


class Unreachable(Exception):
    """The code just written always raises, so nothing after it runs."""
