"""What a function reads from outside itself, and how to tell that it has changed."""

from __future__ import annotations

import builtins
import cmath
import math
import sys
import types
from typing import Any

import numpy as np

from mlirjit._frontend.python.arrays import View
from mlirjit._frontend.python.builder import Builder
from mlirjit._frontend.python.iteration import make_range
from mlirjit._frontend.python.numbers import is_supported, number
from mlirjit._frontend.python.refusal import Refusal
from mlirjit._frontend.python.values import rebuilt
from mlirjit._native.dispatch import Guard

_UNCHANGING = (np.dtype, np.finfo, np.iinfo, np.ufunc, str)


class NewArray(Exception):
    """A global array has turned up. Every function needs it, so the walk starts again."""


class Surroundings:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.guards: dict[tuple[int, object], Guard] = {}

    def lifted(self, e: Builder, value: Any) -> Any:
        """As a value of the function that `e` writes."""
        if isinstance(value, np.generic | np.ndarray) and not is_supported(value.dtype):
            raise Refusal(
                f"{value.dtype} cannot be compiled", "use a bool, integer, float or complex dtype"
            )
        if isinstance(value, int | float | complex | np.generic):
            return number(e, value)
        if isinstance(value, np.ndarray):
            return self._array(e, value)
        if isinstance(value, list):
            for index in range(len(value)):
                self._watch(value, index, value[index], is_item=True)
            self.guards[id(value), len] = Guard(value, len, len(value), is_item=False)
        if isinstance(value, tuple | list):
            return rebuilt(value, [self.lifted(e, item) for item in value])
        if isinstance(value, slice | range):
            bounds = self.lifted(e, (value.start, value.stop, value.step))
            return slice(*bounds) if isinstance(value, slice) else make_range(e, *bounds)
        return value

    def _array(self, e: Builder, array: np.ndarray[Any, Any]) -> View:
        if isinstance(array, np.matrix | np.ma.MaskedArray):
            raise Refusal(
                f"a {type(array).__name__} cannot be compiled", "convert it with np.asarray()"
            )
        for known, view in zip(self.arrays, e.globals, strict=True):
            if known is array and view is None:
                raise Refusal("the rule for an external function cannot read a global array")
            if known is array:
                return view  # type: ignore[no-any-return]
        self.arrays.append(array)
        raise NewArray

    def _watch(self, owner: object, key: object, value: object, is_item: bool) -> None:
        if not isinstance(value, types.ModuleType | types.MethodType):
            self.guards[id(owner), key] = Guard(owner, key, value, is_item)

    def item(self, e: Builder, owner: Any, key: object) -> Any:
        self._watch(owner, key, value := owner[key], is_item=True)
        return self.lifted(e, value)

    def attribute(self, e: Builder, owner: Any, name: str) -> Any:
        value = getattr(owner, name)
        if not isinstance(owner, _UNCHANGING) and not any(
            owner is module for module in (np, np.linalg, math, cmath, sys)
        ):
            self._watch(owner, name, value, is_item=False)
        return self.lifted(e, value)

    def variable(self, e: Builder, function: types.FunctionType, name: str) -> Any:
        """Raises KeyError if there is none."""
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            try:
                return self.attribute(e, cell, "cell_contents")
            except ValueError:
                raise KeyError(name) from None
        if name in function.__globals__:
            return self.item(e, function.__globals__, name)
        return self.lifted(e, vars(builtins)[name])
