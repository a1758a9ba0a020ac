"""Finding an address for each symbol that an object file needs."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from mlirjit._errors import LinkError
from mlirjit._native import engine, host


@functools.cache
def runtime_table() -> dict[str, tuple[int, str]]:
    rows = host.runtime_symbols() + engine.support_symbols()
    return {name: (address, signature) for name, address, signature in rows}


def _from_c_library(name: str) -> int:
    import ctypes

    # libm depends on libc, so this finds both, and nothing else in the process.
    function = getattr(ctypes.CDLL("libm.so.6"), name, None)
    return (function and ctypes.cast(function, ctypes.c_void_p).value) or 0


def resolve(needed: Iterable[str], interface: dict[str, Any]) -> dict[str, int]:
    declared = {item["symbol"]: item for item in interface["imports"]}
    addresses = {}
    missing = []
    for symbol in needed:
        name = declared[symbol]["name"] if symbol in declared else symbol
        address, signature = runtime_table().get(name, (0, ""))
        if symbol not in declared:
            address = address or _from_c_library(name)
        elif signature != declared[symbol]["type"]:
            address = 0
        addresses[symbol] = address
        if not address:
            missing.append(name)
    if missing:
        raise LinkError(f"undefined symbols: {', '.join(missing)}")
    return addresses
