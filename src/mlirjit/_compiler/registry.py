"""Backends by name, and the calls into them."""

from __future__ import annotations

from collections.abc import Mapping

from mlirjit._compiler.driver import Program
from mlirjit._compiler.targets import BUILT_IN
from mlirjit._compiler.variant import Backend, Variant
from mlirjit._errors import Error

ENTRY_POINT_GROUP = "mlirjit.backends"

_backends = dict(BUILT_IN)


class UnknownTarget(Error, ValueError):
    pass


def register_backend(name: str, backend: Backend) -> None:
    """Make `name` a target of `build` and `load`. It replaces any but a built-in one."""
    if not isinstance(name, str):
        raise TypeError(f"name: expected a str, got {type(name).__name__}")
    if not isinstance(backend, Backend):
        raise TypeError(f"backend: expected an instance of mlirjit.Backend, got {backend!r}")
    if not name or "," in name or name in BUILT_IN:
        raise ValueError(f"name: expected a new name with no comma, got {name!r}")
    _backends[name] = backend


def find_backend(name: str) -> Backend:
    if name in _backends:
        return _backends[name]
    # Only now, since this takes longer than a compilation.
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINT_GROUP)
    if name not in offered.names:
        known = ", ".join(dict.fromkeys([*_backends, *sorted(offered.names)]))
        raise UnknownTarget(f"no backend is registered for target {name!r}; there are: {known}")
    try:
        backend = offered[name].load()
        register_backend(name, backend() if isinstance(backend, type) else backend)
    except Exception as error:
        raise UnknownTarget(f"the backend for target {name!r} failed to import: {error}") from error
    return _backends[name]


def serialize(variant: Variant) -> None:
    binaries = find_backend(variant.target).serialize(variant)
    if not (
        isinstance(binaries, Mapping)
        and binaries
        and all(isinstance(k, str) and isinstance(v, bytes) for k, v in binaries.items())
    ):
        raise TypeError("serialize must return a mapping from one or more names to bytes")
    variant.binaries = dict(binaries)


def deserialize(variant: Variant) -> Program:
    code = find_backend(variant.target).load(variant)
    if not isinstance(code, bytes):
        raise TypeError(f"load must return bytes, not {type(code).__name__}")
    assert variant._interface is not None
    return Program(code, variant._interface, variant._source, variant._options)
