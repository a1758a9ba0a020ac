"""`python -m mlirjit.numba`: runs a script or a module, with `import numba` giving this package."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import multiprocessing.spawn
import os
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mlirjit.numba._internals import stand_in

_USAGE = "usage: python -m mlirjit.numba (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"


class NumbaAlias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "numba":
            return None
        try:
            importlib.import_module(f"mlirjit.{name}")
        except ModuleNotFoundError:
            if not stand_in(name.removeprefix("numba.")):
                raise ModuleNotFoundError(f"mlirjit has no {name}", name=name) from None
        return importlib.util.spec_from_loader(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[f"mlirjit.{module.__name__}"]


class _InWorker:
    """Unpickling it installs the alias."""

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, ("from mlirjit.numba.__main__ import _install; _install()", {})


def _install() -> None:
    """Here, and in the workers that `multiprocessing` starts afresh."""
    if getattr(sys.modules.get("numba"), "__name__", "") == "numba":
        raise RuntimeError("Numba itself has been imported already, so mlirjit cannot stand for it")
    sys.meta_path.insert(0, NumbaAlias())
    usual = multiprocessing.spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        # A worker unpickles this before it imports the main module.
        data = usual(name) | {"mlirjit.numba": _InWorker()}
        # The fork server asks by this name. It has no alias, so it must not import the script.
        if name == "ignore":
            data.pop("init_main_from_path", None)
        return data

    multiprocessing.spawn.get_preparation_data = preparation_data


def main(arguments: Sequence[str]) -> None:
    if not arguments or (
        arguments[0].startswith("-") and (arguments[0] not in ("-m", "-c") or not arguments[1:])
    ):
        sys.exit(_USAGE)
    _install()
    if arguments[0] == "-m":
        sys.argv = list(arguments[1:])
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv, sys.path[0] = list(arguments), os.path.dirname(os.path.abspath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
