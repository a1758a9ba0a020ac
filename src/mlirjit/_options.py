"""The options that shape generated code."""

from __future__ import annotations

from typing import NamedTuple


class Options(NamedTuple):
    opt_level: int = 3
    pipeline: str | None = None
    checks: bool = True
    fastmath: bool = False
    parallel: bool = True
    debug: bool = False
    # The rest are not the user's to set; see native/api/Api.h.
    standalone: bool = False
    implicit_module: bool = True
    export_symbols: bool = False
    features: str = ""

    def validated(self) -> Options:
        if type(self.opt_level) is not int:
            raise TypeError(f"opt_level: expected an int, got {type(self.opt_level).__name__}")
        if not 0 <= self.opt_level <= 3:
            raise ValueError(f"opt_level: expected 0 to 3, got {self.opt_level}")
        if not isinstance(self.pipeline, str | None):
            raise TypeError(f"pipeline: expected a str, got {type(self.pipeline).__name__}")
        return self
