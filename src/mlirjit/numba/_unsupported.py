"""What cannot be done here. Naming it always works, and calling it is an error."""

from __future__ import annotations

from typing import Any, NoReturn

NO_GPU = "there is no CUDA here; mlirjit.kernel runs such kernels on the CPU"


class Unsupported:
    def __init__(self, name: str, reason: str) -> None:
        self.__name__, self.reason = name, reason

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"{self.__name__} cannot be used with mlirjit: {self.reason}")

    def __getitem__(self, key: Any) -> Unsupported:
        return self

    def __getattr__(self, name: str) -> Unsupported:
        if name.startswith("_") or name == "py_func":
            raise AttributeError(name)
        return Unsupported(f"{self.__name__}.{name}", self.reason)


def unsupported_decorator(name: str, reason: str) -> Any:
    def decorate(function: Any = None, /, *_: Any, **__: Any) -> Any:
        if not hasattr(function, "__code__"):
            return decorate
        return Unsupported(function.__name__, f"it is made by {name}, and {reason}")

    return decorate


class _Inert:
    """What registers something with Numba's own compiler. As a decorator, it changes nothing."""

    reason = "it is part of Numba's own compiler"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        is_decorated = len(arguments) == 1 and hasattr(arguments[0], "__qualname__")
        return arguments[0] if is_decorated else self

    def __getattr__(self, name: str) -> Any:
        return inert_attribute(name)

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return ()


def inert_attribute(name: str) -> Any:
    if name.startswith("__") or name in ("py_func", "_dialect"):
        raise AttributeError(name)
    return _Inert()


refused_for_cuda = unsupported_decorator("cuda", NO_GPU)
