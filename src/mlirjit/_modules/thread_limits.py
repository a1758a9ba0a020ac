"""Putting the thread pool under threadpoolctl, which we never import ourselves."""

from __future__ import annotations

import sys

from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._base.version import __version__
from mlirjit._native import host

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_NAME = "threadpoolctl"


def register_on_import() -> None:
    if module := sys.modules.get(_NAME):
        _register(module)
    else:
        sys.meta_path.insert(0, _finder)


def _register(threadpoolctl: Any) -> None:
    # Before version 3.2, it takes no controllers.
    if not hasattr(threadpoolctl, "register"):
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "mlirjit"
        filename_prefixes = ("libmlirjit_runtime",)

        def get_num_threads(self) -> int:
            return host.get_num_threads()

        def set_num_threads(self, count: int) -> None:
            host.set_num_threads(min(max(count, 1), host.MAX_THREADS))

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(Controller)


class _Finder:
    """Leaves the search to the other finders, and wraps the loader that they give."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        # Only the later ones, since an earlier one may be asking us in this same way.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _register(module)


_finder = _Finder()
