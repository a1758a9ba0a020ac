"""Shared libraries, which are loaded locally, and their runner hooks."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Sequence

from mlirjit._linking.elf import open_together
from mlirjit._native import engine, host

# A library that has both pairs gets the newer one.
_HOOKS = (
    ("__mlir_execution_engine_init", "__mlir_execution_engine_destroy"),
    ("__mlir_runner_init", "__mlir_runner_destroy"),
)
_HOOK_SUPPORT = os.path.join(os.path.dirname(engine.__file__), "libmlirjit_hooks.so")
_ON_EXPORT = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_size_t)

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]
_in_use: dict[str, SharedLibrary] = {}


@functools.cache
def _hook_support() -> ctypes.CDLL:
    return ctypes.CDLL(_HOOK_SUPPORT, os.RTLD_LOCAL)


def _version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns


def _is_stale(path: str) -> bool:
    """Whether a file that was there before is still loaded, which dlopen would give again."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        return os.fsencode(f" {path} (deleted)\n") in maps.read()
    return False


class SharedLibrary:
    """Raises OSError if the file cannot be loaded. It may use the symbols of `earlier` ones."""

    def __init__(self, path: str, earlier: Sequence[SharedLibrary], lazy: bool = False) -> None:
        self.path = path
        self.version = _version(path)
        self._users = 1
        self._handles: list[int] = []
        try:
            self._handles.append(host.open_library(path, False))
        except OSError as error:
            if "undefined symbol" not in str(error):
                raise
            # Only now, so that a library with an LLVM of its own never meets our part of one.
            scope = [path, *(library.path for library in earlier), _HOOK_SUPPORT]
            self._handles.append(open_together(scope, lazy))
            self._handles.append(host.open_library(path, True))
        self.exports: dict[str, int] = {}
        self._destroy = self._run_init_hook()

    def _run_init_hook(self) -> int:
        for init, destroy in _HOOKS:
            if self.find(init) and self.find(destroy):
                collect = _ON_EXPORT(lambda name, at: self.exports.update({os.fsdecode(name): at}))
                _hook_support().mlirjit_run_init_hook(ctypes.c_void_p(self.find(init)), collect)
                return self.find(destroy)
        return 0

    def find(self, name: str) -> int:
        if name in self.exports:
            return self.exports[name]
        address = host.find_in_library(self._handles[-1], name)
        # The search takes in what the library links, which nearly always includes libm's `gamma`.
        is_c_library = os.path.basename(self.path).startswith(("libc.so", "libm.so"))
        return address if is_c_library or address != host.find_in_c_library(name) else 0

    def release(self, unload: bool) -> None:
        with _lock:
            self._users -= 1
            if self._users:
                return
            if _in_use.get(self.path) is self:
                del _in_use[self.path]
            if self._destroy:
                ctypes.CFUNCTYPE(None)(self._destroy)()
            while unload and self._handles:
                host.close_library(self._handles.pop())


def acquire(path: str, earlier: Sequence[SharedLibrary]) -> SharedLibrary:
    """Modules share a library: its hooks run before the first and after the last."""
    path = os.path.realpath(path)
    with _lock:
        if path in _in_use:
            if _in_use[path].version != _version(path):
                raise OSError(f"{path} has changed, but an earlier Module still has it loaded")
            _in_use[path]._users += 1
        elif os.path.exists(path) and _is_stale(path):
            raise OSError(
                f"{path} has changed, but this process cannot unload the old one; "
                "give the new one another name"
            )
        else:
            _in_use[path] = SharedLibrary(path, earlier)
        return _in_use[path]
