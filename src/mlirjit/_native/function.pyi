from typing import Any

from mlirjit._library import Library
from mlirjit._signature import FunctionSpec

class Function:
    _spec: FunctionSpec
    _library: Library
    _entry: int
    def __init__(self, spec: FunctionSpec, library: Library, entry: int) -> None: ...
    def __call__(self, *arguments: object) -> Any: ...
    @property
    def __name__(self) -> str: ...
    @property
    def signature(self) -> str: ...

def read_site(address: int) -> tuple[bytes, bytes]: ...
