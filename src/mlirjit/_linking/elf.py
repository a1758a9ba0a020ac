"""Loading several libraries into one private scope, where each sees the others' symbols."""

from __future__ import annotations

import os
import struct
import tempfile
from collections.abc import Sequence

from mlirjit._native import host

_LOAD, _DYNAMIC, _GNU_STACK = 1, 2, 0x6474E551
_NEEDED, _HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 1, 4, 5, 6, 10, 11
_READ_WRITE = 6
_HEADER, _SEGMENT = struct.Struct("<20sIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")


def _library_that_needs(paths: Sequence[str]) -> bytes:
    """A shared object with no code and no symbols."""
    strings, entries = b"\0", []
    for path in paths:
        entries.append((_NEEDED, len(strings)))
        strings += os.fsencode(path) + b"\0"
    empty_hash, null_symbol = struct.pack("<4I", 1, 1, 0, 0), bytes(24)

    dynamic_at = _HEADER.size + 3 * _SEGMENT.size
    dynamic_size = 16 * (len(entries) + 6)
    hash_at = dynamic_at + dynamic_size
    symbols_at = hash_at + len(empty_hash)
    strings_at = symbols_at + len(null_symbol)
    size = strings_at + len(strings)
    entries += [(_HASH, hash_at), (_SYMBOLS, symbols_at), (_SYMBOL_SIZE, len(null_symbol))]
    entries += [(_STRINGS, strings_at), (_STRINGS_SIZE, len(strings)), (0, 0)]

    # The first bytes say what kind of file this is, and for which machine.
    with open(host.__file__, "rb") as ours:
        identity = ours.read(20)
    parts = [
        _HEADER.pack(identity, 1, 0, _HEADER.size, 0, 0, _HEADER.size, _SEGMENT.size, 3, 0, 0, 0),
        _SEGMENT.pack(_LOAD, _READ_WRITE, 0, 0, 0, size, size, os.sysconf("SC_PAGESIZE")),
        _SEGMENT.pack(_DYNAMIC, _READ_WRITE, *[dynamic_at] * 3, dynamic_size, dynamic_size, 8),
        _SEGMENT.pack(_GNU_STACK, _READ_WRITE, 0, 0, 0, 0, 0, 16),
        *(struct.pack("<QQ", *entry) for entry in entries),
    ]
    return b"".join([*parts, empty_hash, null_symbol, strings])


def open_together(paths: Sequence[str], lazy: bool) -> int:
    """`dlopen` has no way to say this but through a library that depends on them all."""
    with tempfile.NamedTemporaryFile(prefix="mlirjit-", suffix=".so") as file:
        file.write(_library_that_needs(paths))
        file.flush()
        return host.open_library(file.name, lazy)
