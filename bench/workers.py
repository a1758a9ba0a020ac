"""A process that evaluates and times expressions, with `import numba` giving ours or Numba.

Each side needs its own, since a library may import its kernels in the middle of a call.
"""

import importlib
import multiprocessing
import sys
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor

_scope = {}


class Refused(Exception):
    pass


def _start(is_ours, data):
    warnings.simplefilter("ignore")
    _scope.update(data)
    if is_ours:
        from mlirjit.numba.__main__ import NumbaAlias

        sys.meta_path.insert(0, NumbaAlias())


def _evaluate(modules, text):
    try:
        _scope.update({alias: importlib.import_module(name) for alias, name in modules.items()})
        return eval(text, _scope)
    except Exception as error:
        raise Refused(f"{type(error).__name__}: {error}") from error


def _time(text, count):
    return timeit.timeit(text, globals=_scope, number=count)


class Worker(ProcessPoolExecutor):
    def __init__(self, is_ours, data):
        super().__init__(1, multiprocessing.get_context("spawn"), _start, (is_ours, data))


class Expression:
    """Calling it gives its value. Like a `timeit.Timer`, it can time itself."""

    def __init__(self, worker, modules, text):
        self._worker, self._modules, self._text = worker, modules, text

    def __call__(self):
        return self._worker.submit(_evaluate, self._modules, self._text).result()

    def timeit(self, count):
        return self._worker.submit(_time, self._text, count).result()
