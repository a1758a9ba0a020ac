"""What a function reads from outside itself, as values of the function."""

from __future__ import annotations

import enum
import sys
from types import FunctionType
from typing import Any

import numpy as np

from mlirjit._frontend.ir.access_paths import AccessPaths
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.records import lifted_time
from mlirjit._frontend.ops.iteration import make_range
from mlirjit._frontend.ops.streams import borrowed
from mlirjit._frontend.values.enums import as_member
from mlirjit._frontend.values.model import Dynamic, lifts
from mlirjit._frontend.values.numbers import is_supported, number
from mlirjit._frontend.values.values import FixedList, Missing, rebuilt
from mlirjit._native.guards import ABSENT, Step
from mlirjit._native.kinds import kind_of
from mlirjit._values.categories import is_container
from mlirjit._values.generators import generator_kind, is_modules_own
from mlirjit._values.meanings import check_elements, check_operators

_UNCHANGING = (np.dtype, np.finfo, np.iinfo, np.ufunc)


class NewArray(Exception):
    """A global array has turned up. Every function needs it, so the walk starts again."""


def _never_changes(owner: Any, name: str) -> bool:
    """Or, as with a stream to print to, it is looked up again when it is used."""
    return (
        isinstance(owner, _UNCHANGING)
        or type(owner) is str
        or (isinstance(owner, enum.Enum) and name in ("name", "value"))
        or (isinstance(owner, enum.EnumType) and name in owner.__members__)
        or (owner is sys and name in ("stdout", "stderr"))
    )


@lifts(object)
def _as_argument(builder: Builder, value: Any) -> None:
    """A global container that changes, or is searched, is passed in on each call."""
    if is_container(value):
        if builder.host.captures.paths.is_transient(value):
            raise Refusal(f"this {type(value).__name__} is made anew at each read", "pass it in")
        builder.facts.demand(("passed", id(value)))


class Captures:
    def __init__(self) -> None:
        # With generators of random numbers, and containers that are not taken for constants.
        self.arrays: list[Any] = []
        self.paths = AccessPaths()
        # Those of the containers and objects that it has read.
        self.container_classes: set[type] = set()
        # Those of the containers and objects that each call passes in.
        self.passed_classes: set[type] = set()

    def lifted(self, builder: Builder, value: Any) -> Any:
        """As a value of the function that `builder` writes."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            return lifted_time(builder, value)
        if not isinstance(value, Dynamic | FixedList) and is_container(value):
            self.container_classes.add(type(value))
            if hasattr(value, "dtype") or any(
                builder.facts.knows(("passed", x)) for x in (id(value), type(value))
            ):
                return self._passed(builder, value)
        if isinstance(value, np.generic | np.ndarray) and not is_supported(value.dtype):
            raise Refusal(
                f"{value.dtype} cannot be compiled", "use a bool, integer, float or complex dtype"
            )
        try:
            if isinstance(value, np.ndarray | float) and not isinstance(value, enum.Enum):
                check_elements("", value)
            check_operators("", value)
        except TypeError as error:
            raise Refusal(*str(error).split("; ", 1)) from None
        if isinstance(value, int | float | complex | np.generic):
            constant = number(builder, value)
            is_member = isinstance(value, enum.Enum) and isinstance(value, int | float)
            return as_member(constant, type(value)) if is_member else constant
        if isinstance(value, np.ndarray):
            return self._passed(builder, value)
        if (kind := generator_kind(type(value))) is not None:
            is_own = is_modules_own(value)
            return borrowed(kind, number(builder, 0) if is_own else self._passed(builder, value))
        if isinstance(value, tuple | list):
            items = [self.lifted(builder, item) for item in self.paths.items(value)]
            return (
                FixedList(items, [("passed", id(value))])
                if type(value) is list
                else rebuilt(value, items)
            )
        if isinstance(value, slice | range):
            bounds = [
                self.lifted(builder, self.paths.fixed_attribute(value, name))
                for name in ("start", "stop", "step")
            ]
            return slice(*bounds) if isinstance(value, slice) else make_range(builder, *bounds)
        return value

    def _passed(self, builder: Builder, array: Any) -> Any:
        """A global array or generator, which is a further argument of every function."""
        for known, view in zip(self.arrays, builder.globals, strict=True):
            if known is array and view is None:
                raise Refusal("the rule for an external function cannot read a global array")
            if known is array and view is Missing.NOTHING:
                raise Refusal(
                    "a Function cannot hold a global generator of random numbers"
                    if generator_kind(type(array)) is not None
                    else f"a Function cannot hold the global {type(array).__name__} that this uses",
                    "pass it as an argument",
                )
            if known is array:
                return view
        if is_container(array):
            self.paths.watch_contents(array, kind_of)
        else:
            self.paths.watch_array(array)
        self.arrays.append(array)
        raise NewArray

    def item(self, builder: Builder, owner: Any, key: object) -> Any:
        return self.lifted(builder, self.paths.read(Step.ITEM, owner, key))

    def attribute(self, builder: Builder, owner: Any, name: str) -> Any:
        read = self.paths.fixed_attribute if _never_changes(owner, name) else self.paths.attribute
        value = read(owner, name)
        # If there is none, Python words the error.
        return self.lifted(builder, getattr(owner, name) if value is ABSENT else value)

    def variable(self, builder: Builder, function: FunctionType, name: str) -> Any:
        """ABSENT if there is none."""
        return self.lifted(builder, self.paths.variable(function, name))
