from typing import Any

from numpy.typing import NDArray

class ArrayHolder:
    _array: NDArray[Any]
    def __init__(self, array: NDArray[Any]) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
