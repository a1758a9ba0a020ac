from collections.abc import Callable
from inspect import Signature
from typing import Any

from mlirjit._modules.library import Library
from mlirjit._values.signature import FunctionSpec

class Function:
    _spec: FunctionSpec
    _library: Library
    _entry: int
    _plain: Function | None
    _flat: Function | None
    def __init__(
        self,
        spec: FunctionSpec,
        library: Library,
        entry: int,
        wrapper: Callable[..., Any] | None = None,
        plain: Function | None = None,
    ) -> None: ...
    def __getitem__(self, geometry: tuple[Any, ...]) -> Callable[..., None]: ...
    def __call__(self, /, *arguments: object, **keywords: object) -> Any: ...
    @property
    def __name__(self) -> str: ...
    @property
    def __signature__(self) -> Signature: ...
    @property
    def signature(self) -> str: ...
    @property
    def ctypes(self) -> Any: ...

def read_site(address: int, count: int) -> list[bytes]: ...
