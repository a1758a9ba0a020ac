"""MLIR's element types, and the NumPy dtypes that stand for them."""

from __future__ import annotations

import functools

from mlirjit._base.typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from typing import Any

    import numpy as np

_FLOATS = {
    "f16": ("float16", 2),
    "bf16": ("bfloat16", 2),
    "f32": ("float32", 4),
    "f64": ("float64", 8),
    "complex<f32>": ("complex64", 8),
    "complex<f64>": ("complex128", 16),
}
_BYTE_FLOATS = ("E3M4", "E4M3", "E4M3FN", "E4M3FNUZ", "E4M3B11FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")


class Element(NamedTuple):
    # NumPy's name for it; empty for an integer of a width that NumPy lacks.
    dtype: str
    itemsize: int
    # The Python ints that it takes, if it is an integer.
    bounds: tuple[int, int] | None = None

    def __eq__(self, other: object) -> bool:
        """A signless declaration can be bound to a function whose importer knew the sign."""
        if not isinstance(other, Element) or self[:2] != other[:2]:
            return False
        return (self.bounds or (0,))[0] == (other.bounds or (0,))[0]

    def __hash__(self) -> int:
        return hash(self[:2])

    @property
    def is_signless(self) -> bool:
        return self.bounds is not None and 0 < -self.bounds[0] <= self.bounds[1]

    @property
    def is_unknown(self) -> bool:
        """As of a memref whose type was lost in lowering, and does not show in the code."""
        return self.dtype.startswith("any")

    @property
    def is_scalar(self) -> bool:
        return not self.dtype.startswith("float8")

    @property
    def dtype_names(self) -> str:
        return f"{self.dtype} or u{self.dtype}" if self.is_signless else self.dtype

    def numpy_dtype(self) -> np.dtype[Any]:
        return named_dtype("uint8" if self.is_unknown else self.dtype)

    def accepted_dtypes(self) -> list[np.dtype[Any]]:
        """With each of C's integer types that fits: `long` and `long long` are distinct dtypes."""
        import numpy as np

        if self.is_unknown:
            numbers = [*map(np.dtype, "?bBhHiIlLqQefdFD"), named_dtype("bfloat16")]
            return [d for d in numbers if self is _ANY_SIZE or d.itemsize == self.itemsize]
        own = self.numpy_dtype()
        if self.bounds is None:
            return [own]
        kinds = "iu" if self.is_signless else own.kind
        integers = [np.dtype(code) for code in "bBhHiIlLqQ"]
        return [d for d in integers if d.kind in kinds and d.itemsize == self.itemsize]


_ANY_SIZE = Element("any number type", 1)


def named_dtype(name: str) -> np.dtype[Any]:
    import numpy as np

    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        extension: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extension
    return np.dtype(name)


@functools.cache
def find_element(text: str) -> Element | None:
    if text.startswith("any"):
        return Element(f"any of {text[3:]} bytes", int(text[3:])) if text[3:] else _ANY_SIZE
    if text in _FLOATS:
        return Element(*_FLOATS[text])
    if text.startswith("f8") and text[2:] in _BYTE_FLOATS:
        return Element(f"float8_{text[2:].lower()}", 1)
    if text in ("i1", "ui1"):
        return Element("bool", 1)
    sign, _, digits = ("i64" if text == "index" else text).partition("i")
    if sign not in ("", "s", "u") or not digits.isdigit() or not 1 <= int(digits) <= 64:
        return None
    bits = int(digits)
    lowest = 0 if sign == "u" else -(1 << bits - 1)
    highest = (1 << bits - (sign == "s")) - 1
    name = f"{'u' if sign == 'u' else ''}int{bits}" if bits in (8, 16, 32, 64) else ""
    return Element(name, (bits + 7) // 8, (lowest, highest))
