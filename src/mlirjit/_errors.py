"""The exceptions."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence

_LONGEST_EXCERPT = 160
# Where `warnings` notes what it has shown, so that by default it shows each place once.
_warned: dict[str | tuple[str, type[Warning], int], int] = {}


def located(
    message: str, file: str | None, line: int | None, column: int | None, text: str | None
) -> str:
    """A message in a compiler's usual form, with the source line and a caret."""
    if not line:
        return f"{file}: {message}" if file else message
    heading = f"{file}:{line}:{column}: {message}"
    if text is None:
        return heading
    caret = min(max((column or 1) - 1, 0), len(text))
    start = max(0, min(caret - _LONGEST_EXCERPT // 2, len(text) - _LONGEST_EXCERPT))
    excerpt = text[start : start + _LONGEST_EXCERPT].replace("\t", " ")
    # A terminal would obey control characters.
    excerpt = "".join("\ufffd" if c < " " or "\x7f" <= c < "\xa0" else c for c in excerpt)
    return f"{heading}\n  {excerpt}\n  {' ' * (caret - start)}^"


def read_positions(text: bytes) -> list[tuple[str, int, int]]:
    """The file, line and column of a fault's site, and then of each call that it was inlined at."""
    import re

    parts = (part.split(":", 2) for part in re.split(r"\x1f(?=\d+:\d+:)", os.fsdecode(text)))
    return [(file, int(line), int(column)) for line, column, file in parts]


def warn_of_overflow(position: bytes, text: bytes) -> None:
    """Reports arithmetic that wrapped, in the way that `np.errstate(over=...)` asks for."""
    import numpy as np

    file, line, _ = read_positions(position)[0]
    mode = np.geterr()["over"]
    if mode == "raise":
        raise FloatingPointError(text.decode())
    if mode != "ignore":
        warnings.warn_explicit(text.decode(), RuntimeWarning, file, line, registry=_warned)


class Error(Exception):
    """The base of mlirjit's own exceptions."""

    __module__ = "mlirjit"


class _LocatedError(Error):
    def __init__(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        source_line: str | None = None,
        details: Sequence[str] = (),
    ) -> None:
        super().__init__(message, file, line, column, source_line, tuple(details))
        self.message = message
        self.file = file
        self.line = line
        self.column = column
        self.source_line = source_line
        self._details = tuple(details)

    def __str__(self) -> str:
        first = located(self.message, self.file, self.line, self.column, self.source_line)
        return "\n".join([first, *self._details])


class CompileError(_LocatedError):
    """The source cannot be compiled.

    `message` says why. `file`, `line`, `column` and `source_line` say where, or are None.
    """

    __module__ = "mlirjit"

    def _with_note(self, note: str) -> CompileError:
        return CompileError(
            self.message,
            self.file,
            self.line,
            self.column,
            self.source_line,
            (*self._details, note),
        )

    def _in_file(self, old: str, new: str) -> CompileError:
        return CompileError(self.message, new if self.file == old else self.file, *self.args[2:])


def not_a_program(name: str) -> CompileError:
    hint = "hint: give it MLIR or LLVM IR, or export the model with torch.export or jax.export"
    return CompileError("this binary file is no program that mlirjit reads", name, details=[hint])


class LinkError(Error):
    """A symbol that the program needs is missing, or does not match its declaration."""

    __module__ = "mlirjit"


class LoadError(Error):
    """A saved executable is damaged, is too new, or has no variant that this machine can run."""

    __module__ = "mlirjit"


class KernelError(_LocatedError):
    """A fault while the program ran. It is also an instance of the builtin exception that fits.

    It has the same attributes as CompileError.
    """

    __module__ = "mlirjit"


class KernelAssertionError(KernelError, AssertionError):
    pass


class KernelIndexError(KernelError, IndexError):
    pass


class KernelValueError(KernelError, ValueError):
    pass


class KernelZeroDivisionError(KernelError, ZeroDivisionError):
    pass


class KernelOverflowError(KernelError, OverflowError):
    pass


class KernelMemoryError(KernelError, MemoryError):
    pass


class KernelRecursionError(KernelError, RecursionError):
    pass


class KernelUnboundLocalError(KernelError, UnboundLocalError):
    pass


class KernelTypeError(KernelError, TypeError):
    pass


# By mlirjit_status.
RAISED = 9
FAULTS: dict[int, type[KernelError]] = {
    1: KernelAssertionError,
    2: KernelIndexError,
    3: KernelValueError,
    4: KernelZeroDivisionError,
    5: KernelOverflowError,
    6: KernelMemoryError,
    7: KernelRecursionError,
    10: KernelTypeError,
    11: KernelUnboundLocalError,
    12: KernelError,
}
