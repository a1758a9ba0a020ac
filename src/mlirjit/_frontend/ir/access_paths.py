"""Reading Python objects while compiling, so that each call can check what was read.

Each read is one step from an owner, and leaves a guard. An owner that is the same object at every
read is fixed in its guards. One that a property makes anew each time is reached through a slot,
which an earlier guard fills; so is every array, which lets a call pass the one that it finds.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._modules.module import Module
from mlirjit._native.dispatch import Dispatcher
from mlirjit._native.function import Function
from mlirjit._native.guards import ABSENT, Guard, Guards, Step, Test, follow, is_equal
from mlirjit._values.generators import generator_kind, is_modules_own

_CONSTANTS = (int, float, complex, str, bytes, np.generic, np.dtype)
# Code depends on these by their identity, and not just on what it reads from them.
_UNIQUE = (type, ModuleType, BuiltinFunctionType, np.ufunc, enum.Enum, Dispatcher, Function, Module)


def _itself(value: Any) -> Any:
    return value


class AccessPaths:
    """Each step is taken once, however often the function is walked."""

    def __init__(self) -> None:
        self.slots: list[Any] = []
        self._guards: list[Guard] = []
        # With its owner, whose address must not be used again.
        self._found: dict[Hashable, tuple[Any, Any]] = {}
        self._slot_by_id: dict[int, int] = {}
        # For what is made anew at each read: the result of a second read.
        self._twins: dict[int, Any] = {}

    def guards(self, arrays: list[Any] | None = None) -> Guards:
        array_slots = [self._slot_by_id[id(array)] for array in arrays or ()]
        return Guards(self._guards, len(self.slots), array_slots)

    def is_transient(self, value: Any) -> bool:
        return id(value) in self._twins

    def read(self, step: Step, owner: Any, key: Any = None) -> Any:
        """The value, or ABSENT."""
        if (place := (step, id(owner), key)) not in self._found:
            value = follow(step, owner, key)
            again = follow(step, self._twins.get(id(owner), owner), key)
            test, expected, slot = self._test_for(value, again)
            source = self._slot_by_id[id(owner)] if self.is_transient(owner) else -1
            self._guards.append(Guard(step, owner, key, test, expected, source, slot))
            self._found[place] = owner, value
        return self._found[place][1]

    def _test_for(self, value: Any, again: Any) -> tuple[Test, Any, int]:
        if id(value) in self._slot_by_id:
            return Test.SAME_AS_SLOT, self._slot_by_id[id(value)], -1
        if isinstance(value, np.ndarray):
            return Test.LIKE_ARRAY, value, self._new_slot(value)
        if generator_kind(type(value)) is not None and not is_modules_own(value):
            return Test.SAME_TYPE, value, self._new_slot(value)
        is_constant = isinstance(value, _CONSTANTS) and not isinstance(value, enum.Enum)
        if value is again or isinstance(value, _UNIQUE):
            return Test.EQUAL if is_constant else Test.SAME, value, -1
        if is_constant and is_equal(value, again):
            return Test.EQUAL, value, -1
        if is_constant or type(value) is not type(again):
            raise Refusal(
                "this gives another value each time that it is read",
                "read it outside, and pass it in as an argument",
            )
        self._twins[id(value)] = again
        return Test.SAME_TYPE, value, self._new_slot(value)

    def _new_slot(self, value: Any) -> int:
        self._slot_by_id[id(value)] = len(self.slots)
        self.slots.append(value)
        return len(self.slots) - 1

    def result(self, function: Callable[[Any], Any], owner: Any) -> Any:
        return self.read(Step.CALL, owner, function)

    def pin(self, value: Any) -> None:
        """Makes the code depend on this very object, even if it is made anew at each read."""
        if self.is_transient(value):
            source = self._slot_by_id[id(value)]
            self._guards.append(Guard(Step.CALL, value, _itself, Test.SAME, value, source))

    def watch_array(self, array: Any) -> None:
        """Even an array that cannot be rebound can be reshaped in place."""
        if id(array) not in self._slot_by_id:
            self.result(_itself, array)

    def watch_contents(self, container: Any, kind_of: Callable[[Any], Any]) -> None:
        """Guards the item types of a global container that each call passes in."""
        if id(container) not in self._slot_by_id:
            slot = self._new_slot(container)
            self._guards.append(
                Guard(Step.CALL, container, _itself, Test.SAME_TYPE, container, -1, slot)
            )
        source = self._slot_by_id[id(container)]
        self._guards.append(
            Guard(Step.CALL, container, kind_of, Test.SAME, kind_of(container), source)
        )

    def attribute(self, owner: Any, name: str) -> Any:
        # A lazy module defines a name when it is first asked for.
        if type(owner) is ModuleType and hasattr(owner, name) and name in vars(owner):
            return self.read(Step.ITEM, vars(owner), name)
        return self.read(Step.ATTRIBUTE, owner, name)

    def fixed_attribute(self, owner: Any, name: str) -> Any:
        """Reads an attribute that cannot be assigned, so only a transient owner needs a guard."""
        return self.attribute(owner, name) if self.is_transient(owner) else getattr(owner, name)

    def own_attribute(self, owner: Any, name: str) -> Any:
        """Reads an attribute from the `__dict__` of an object of ours."""
        return self.read(Step.ITEM, self.fixed_attribute(owner, "__dict__"), name)

    def items(self, sequence: Any) -> list[Any]:
        """Of a tuple or a list."""
        if isinstance(sequence, tuple) and not self.is_transient(sequence):
            return list(sequence)
        return [self.read(Step.ITEM, sequence, i) for i in range(self.result(len, sequence))]

    def entries(self, mapping: dict[str, Any]) -> dict[str, Any]:
        self.result(len, mapping)
        return {key: self.read(Step.ITEM, mapping, key) for key in mapping}

    def identities(self, mapping: dict[str, Any]) -> None:
        """Makes the code depend on the very objects that a dict holds, arrays too."""
        self.result(len, mapping)
        self._guards += [Guard(Step.ITEM, mapping, k, Test.SAME, v) for k, v in mapping.items()]

    def default(self, function: FunctionType, name: str) -> Any:
        """The default of a parameter that has one."""
        code = function.__code__
        if name not in (positional := code.co_varnames[: code.co_argcount]):
            return self.read(Step.ITEM, self.read(Step.KEYWORD_DEFAULTS, function), name)
        defaults = self.items(self.read(Step.DEFAULTS, function))
        return defaults[positional.index(name) - len(positional)]

    def variable(self, function: FunctionType, name: str) -> Any:
        """A closed-over variable, a global or a builtin; or ABSENT."""
        if name in (free := function.__code__.co_freevars):
            cells = self.items(self.fixed_attribute(function, "__closure__"))
            return self.read(Step.CELL, cells[free.index(name)])
        for scope in ("__globals__", "__builtins__"):
            names = self.fixed_attribute(function, scope)
            if type(names) is not dict and not self.result(_has(name), names):
                continue
            if (value := self.read(Step.ITEM, names, name)) is not ABSENT:
                return value
        return ABSENT


def _has(name: str) -> Callable[[Any], bool]:
    return lambda names: name in names
