"""Calls of functions that take or return sparse tensors, structs or functions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from mlirjit._linking.binding import address_for
from mlirjit._linking.imports import Mismatch
from mlirjit._values.convert import mismatch, wrong_type
from mlirjit._values.signature import FunctionSpec
from mlirjit._values.sparse import SparseType, is_scipy_sparse
from mlirjit._values.value_types import ValueType

# Adapters take a millisecond or two to make, so those for the latest callables are kept.
_KEPT_ADAPTERS = 8


class CompositeCall:
    """Flattens each composite argument, calls `flat` on the parts, and rebuilds the results."""

    def __init__(self, spec: FunctionSpec, flat: Callable[..., Any]) -> None:
        self._spec = spec
        self.flat = flat
        self._sparse_type = functools.cache(SparseType)
        self._result_count = len(spec.flattened().results)
        self._adapters: dict[tuple[ValueType, int], tuple[int, object]] = {}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        spec = self._spec
        given, out = spec.bind(arguments, keywords)
        pairs = list(zip(spec.arguments, given, strict=True))
        owners: list[object] = []
        parts = [part for pair in pairs for part in self._flatten(*pair, owners)]
        is_flat = not any(result.is_composite for result in spec.results)
        destinations = [] if out is None or is_flat else spec.destinations(out)
        try:
            returned = self.flat(*parts, **{"out": out} if is_flat and out is not None else {})
        except IndexError:
            for type_, value in pairs:
                if type_.kind == "sparse":
                    self._sparse_type(type_).check_indices(value)
            raise
        if is_flat:
            return returned
        remaining = iter([returned] if self._result_count == 1 else returned or ())
        # A caller who passes dense arrays for sparse tensors gets dense arrays back.
        sparse = [is_scipy_sparse(value) for type_, value in pairs if type_.kind == "sparse"]
        as_dense = bool(sparse) and not any(sparse)
        results = [self._rebuild(result, remaining, as_dense) for result in spec.results]
        spec.deliver(results, destinations)
        return results[0] if len(results) == 1 else tuple(results)

    def _flatten(self, spec: ValueType, value: Any, owners: list[object]) -> list[Any]:
        if spec.kind == "sparse":
            return self._sparse_type(spec).flatten(value)
        if spec.kind == "function":
            address, owner = self._adapter(spec, value)
            owners.append(owner)
            return [address]
        if spec.kind != "struct":
            return [value]
        if not isinstance(value, tuple | list):
            raise wrong_type(spec, f"a tuple of {len(spec.parts)}", value)
        if len(value) != len(spec.parts):
            raise ValueError(mismatch(spec, f"{len(spec.parts)} members", str(len(value))))
        members = zip(spec.parts, value, strict=True)
        return [part for member in members for part in self._flatten(*member, owners)]

    def _rebuild(self, spec: ValueType, remaining: Iterator[Any], as_dense: bool) -> Any:
        if spec.kind == "sparse":
            parts = list(itertools.islice(remaining, len(spec.parts)))
            return self._sparse_type(spec).rebuild(parts, as_dense)
        if spec.kind == "struct":
            return tuple(self._rebuild(member, remaining, as_dense) for member in spec.parts)
        return next(remaining)

    def _adapter(self, spec: ValueType, value: Any) -> tuple[int, object]:
        # An adapter holds its callable, so no other object can take that id meanwhile.
        key = spec, id(value)
        if (adapter := self._adapters.get(key)) is None:
            if not callable(value):
                raise wrong_type(spec, "a Function or another callable", value)
            described = spec.description | {"name": spec.name or "the argument", "obstacle": ""}
            try:
                adapter = address_for(FunctionSpec(described), value)
            except Mismatch as error:
                raise TypeError(f"{spec.label} {error}") from None
            self._adapters = dict([*self._adapters.items(), (key, adapter)][-_KEPT_ADAPTERS:])
        return adapter
