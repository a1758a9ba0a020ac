"""The disk cache. Whatever goes wrong with it costs a compilation, and nothing else."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import time

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._compiler.container import Reader, Writer, sha256
from mlirjit._compiler.driver import Program, compile_to
from mlirjit._compiler.files import PARTIAL_SUFFIX, write_atomically
from mlirjit._errors import LoadError
from mlirjit._native import engine

_SUFFIX = ".entry"
_KEY_LENGTH = 64
_DEFAULT_MEGABYTES = 1024
# No writer takes this long, so such a partial file is what a killed one has left.
_ABANDONED_SECONDS = 3600
# Passes and ops that read other files, or that the user runs for what they print.
_OPEN_PASSES = ("librar", "file", "path", "link", "print", "dump", "debug", "snapshot", "view-op")
_OPEN_SCRIPTS = (b"transform.print", b"transform.debug", b"apply_registered_pass")


def folder() -> str:
    if chosen := os.environ.get("MLIRJIT_CACHE_DIR"):
        return os.path.expanduser(chosen)
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "mlirjit")


def capacity() -> int:
    """In bytes."""
    try:
        return int(float(os.environ["MLIRJIT_CACHE_MB"]) * 2**20)
    except (KeyError, ValueError, OverflowError):
        return _DEFAULT_MEGABYTES << 20


def is_self_contained(source: Source, options: Options) -> bool:
    """Whether the source and the options alone decide what compiling does."""
    if options.has_hooks or options.trace:
        return False
    if b".incbin" in source.content or b".include " in source.content:
        return False
    return not options.pipeline or not (
        any(word in options.pipeline for word in _OPEN_PASSES)
        or any(word in source.content for word in _OPEN_SCRIPTS)
    )


def compile_or_reuse(stage: str, source: Source, options: Options) -> Program:
    # Only an object for C holds its weights. Any other is the same whatever they are.
    holds_weights = source.weights and options.c_prefix
    if holds_weights or not (
        options.cache and engine.build_id() and is_self_contained(source, options)
    ):
        return compile_to(stage, source, options)
    request = ascii((stage, source.name, source.is_llvm, tuple(options)))
    key = sha256(_compiler_and_machine(), request.encode(), b"\0", source.content).hex()
    with contextlib.suppress(OSError, LoadError, LookupError, TypeError, ValueError):
        entry = _read(key)
        code = bytes(entry.binary(entry.manifest["code"]))
        return Program(code, entry.manifest["interface"], source, options)
    program = compile_to(stage, source, options)
    with contextlib.suppress(OSError):
        _store(key, program)
    return program


@functools.cache
def _compiler_and_machine() -> bytes:
    return engine.build_id() + ascii(engine.describe_host()).encode()


def _read(key: str) -> Reader:
    path = os.path.join(folder(), key + _SUFFIX)
    handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(handle)
        # An entry is code that we will run.
        if (
            not stat.S_ISREG(status.st_mode)
            or status.st_uid != os.geteuid()
            or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        ):
            raise PermissionError(f"{path} is not this user's alone")
        with open(handle, "rb", buffering=0, closefd=False) as file:
            entry = Reader(file.readall(), path)
        if entry.manifest["key"] != key:
            raise LoadError(f"{path} is for another program")
        # The time of the last change stands for that of the last use.
        if not os.fstatvfs(handle).f_flag & os.ST_RDONLY:
            os.utime(handle)
        return entry
    finally:
        os.close(handle)


def _store(key: str, program: Program) -> None:
    writer = Writer()
    manifest = {"key": key, "interface": program.interface, "code": writer.add(program.code)}
    pieces = writer.finish(manifest)
    size, most = sum(map(len, pieces)), capacity()
    if size <= most // 2:
        os.makedirs(folder(), 0o700, exist_ok=True)
        write_atomically(os.path.join(folder(), key + _SUFFIX), pieces, 0o600, durable=False)
    # Listing a full cache takes longer than a small compilation, and a shared count would need a
    # lock. So we look by chance, some twenty times while the spare tenth fills.
    if int.from_bytes(os.urandom(4)) * most <= 200 * size << 32:
        _trim(most - most // 10)


def entries() -> list[tuple[str, os.stat_result]]:
    """Our files, whole or partial, with the longest unused first."""
    found = []
    try:
        listing = list(os.scandir(folder()))
    except (FileNotFoundError, NotADirectoryError):
        return []
    for item in listing:
        if item.name[_KEY_LENGTH:].startswith(_SUFFIX) and not item.is_dir():
            try:
                found.append((item.path, item.stat(follow_symlinks=False)))
            except FileNotFoundError:
                continue
    return sorted(found, key=lambda entry: entry[1].st_mtime_ns)


def _remove(path: str) -> None:
    # Another process may have got there first.
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def _trim(most: int) -> None:
    found = entries()
    total = sum(status.st_size for _, status in found)
    for path, status in found:
        is_old = status.st_mtime < time.time() - _ABANDONED_SECONDS
        if total > most or (is_old and path.endswith(PARTIAL_SUFFIX)):
            _remove(path)
            total -= status.st_size


def clear() -> None:
    for path, _ in entries():
        _remove(path)
