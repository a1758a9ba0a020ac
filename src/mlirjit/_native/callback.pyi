from collections.abc import Callable

from mlirjit._native.function import Function
from mlirjit._values.signature import FunctionSpec

CALL_PYTHON: int
CALL_FUNCTION: int
CALL_ENTRY: int

class Callback:
    def __init__(self, function: Callable[..., object], spec: FunctionSpec) -> None: ...

class CCallable:
    context: int
    def __init__(self, function: Function) -> None: ...
