"""The options that shape generated code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

from mlirjit._base.typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from typing import Any, Literal

    Trace = Literal["time", "ir"]

Hook = Callable[[str], str]
TRACES = ("time", "ir")
HOOKS = ("transform_mlir", "translate", "transform_llvm")


class Options(NamedTuple):
    opt_level: int = 3
    pipeline: str | None = None
    checks: bool = True
    fastmath: bool = False
    parallel: bool = True
    debug: bool = False
    transform_mlir: Hook | None = None
    translate: Hook | None = None
    transform_llvm: Hook | None = None
    cache: bool = True
    check_races: bool = False
    trace: str | None = None
    # The rest are not the user's to set; see native/api/Api.h.
    standalone: bool = False
    implicit_module: bool = True
    export_symbols: bool = False
    entry: str = ""
    c_prefix: str = ""
    triple: str = ""
    cpu: str = ""
    features: str = ""
    portable: bool = False
    prepared: bool = False
    explain: bool = False

    @property
    def has_hooks(self) -> bool:
        return bool(self.transform_mlir or self.translate or self.transform_llvm)

    def without_target(self) -> Options:
        return self._replace(triple="", cpu="")

    def without_hooks(self) -> Options:
        return self._replace(transform_mlir=None, translate=None, transform_llvm=None)

    def validated(self) -> Options:
        if isinstance(self.opt_level, bool) or not hasattr(self.opt_level, "__index__"):
            raise TypeError(f"opt_level: expected an int, got {type(self.opt_level).__name__}")
        if not 0 <= self.opt_level <= 3:
            raise ValueError(f"opt_level: expected 0 to 3, got {self.opt_level}")
        if not isinstance(self.pipeline, str | None):
            raise TypeError(f"pipeline: expected a str, got {type(self.pipeline).__name__}")
        if self.trace and self.trace not in TRACES:
            raise ValueError(f"trace: expected 'time', 'ir' or None, got {self.trace!r}")
        plain: dict[str, Any] = {"opt_level": int(self.opt_level), "trace": self.trace or None}
        for name in _SWITCHES:
            if isinstance(value := getattr(self, name), str):
                raise TypeError(f"{name}: expected a bool, got str")
            plain[name] = bool(value)
        hooks = {name: getattr(self, name) for name in HOOKS}
        plain |= {name: _remembering(name, h) for name, h in hooks.items() if h is not None}
        return self._replace(**plain)


_USERS = Options._fields[: Options._fields.index("standalone")]
_SWITCHES = [name for name in _USERS if type(getattr(Options(), name)) is bool]


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments, or of a command's, that are options."""
    return {name: arguments[name] for name in _USERS if name in arguments}


def options_from(arguments: Mapping[str, Any]) -> Options:
    return Options(**options_among(arguments)).validated()


def _remembering(name: str, hook: Hook) -> Hook:
    """Runs a hook once for each text, so that `Module.ir` shows what was compiled."""
    if not callable(hook):
        raise TypeError(f"{name}: expected a callable, got {type(hook).__name__}")

    @functools.cache
    def checked(text: str) -> str:
        result = hook(text)
        if not isinstance(result, str):
            raise TypeError(f"{name}: expected it to return a str, got {type(result).__name__}")
        return result

    return checked
