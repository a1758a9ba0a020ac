"""What an argument means beyond its numbers: a mask, units, labels, or operators of its own.

Compiled code sees only the numbers. Modules, jitted functions and formulas all ask here whether
that loses anything, and refuse the argument if it does. Other libraries are recognised by their
attributes, and never imported.
"""

from __future__ import annotations

import enum
import functools
import sys
from types import FunctionType, WrapperDescriptorType

from mlirjit._base.typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any


def _special(names: str) -> frozenset[str]:
    return frozenset(f"__{name}__" for name in names.split())


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
OPERATORS = _special(
    " ".join(side + name for name in _BINARY.split() for side in ("", "r", "i"))
    + " neg pos abs invert round floor ceil trunc eq ne lt le gt ge"
)
_PROTOCOLS = _special(
    "getitem setitem iter reversed len contains bool int float complex index getattribute "
    "array array_ufunc array_function"
)
_UNITS = frozenset(["unit", "units"])
_SIGNS = (*_UNITS, "mask", "isna", "null_count", "requires_grad", "axes", "dims")
_NUMPY_HOOKS = ("__array_ufunc__", "__array_function__")
# Their classes override these hooks and operators, but keep the meaning of each.
_FAITHFUL = ("numpy.memmap", "numpy.rec.recarray", "numpy.recarray", "enum.")
# Their arrays hook into NumPy only to keep their own container.
_CONTAINERS = ("pandas", "xarray", "dask", "polars")


def overrides(kind: Any, base: Any) -> frozenset[str]:
    """The names that a subclass of `base` defines, but for those that keep their meaning."""
    return _overrides(kind, base)


@functools.lru_cache(256)
def _overrides(kind: type, base: type) -> frozenset[str]:
    return frozenset(
        name
        for owner in kind.__mro__
        if owner not in base.__mro__
        and not f"{owner.__module__}.{owner.__name__}".startswith(_FAITHFUL)
        for name, value in vars(owner).items()
        # Tuples that are written in C, such as torch.Size, only keep their own type.
        if not (base is tuple and isinstance(value, WrapperDescriptorType))
        # Each Flag is given copies of Flag's own operators.
        and not (isinstance(value, FunctionType) and value.__module__ == "enum")
    )


def _refusal(label: str, value: object, problem: str, remedy: str) -> TypeError:
    kind = type(value).__name__
    article = "an" if kind[0] in "AEIOUaeiou" else "a"
    return TypeError(f"{label}{': ' * bool(label)}{article} {kind} {problem}; {remedy}")


def _has_units(value: Any) -> bool:
    """xarray's `units` is only a note, which its arithmetic ignores; no class holds that one."""
    names = getattr(value, "__dict__", ())
    return any(
        (hasattr(type(value), name) or name in names) and getattr(value, name, None) is not None
        for name in _UNITS
    )


def _has_missing_values(value: Any) -> bool:
    """Other than NaNs, as the nullable dtypes of pandas, Polars and Arrow hold them."""
    import numpy as np

    if hasattr(type(value), "null_count"):
        count = value.null_count
        return bool(np.asarray(count() if callable(count) else count).any())
    is_nullable = hasattr(type(value), "isna") and not all(
        isinstance(dtype, np.dtype) for dtype in _dtypes_of(value)
    )
    return is_nullable and bool(np.asarray(value.isna()).any())


def _dtypes_of(value: Any) -> list[Any]:
    is_table = hasattr(type(value), "dtypes") and getattr(value, "ndim", 1) == 2
    return list(value.dtypes) if is_table else [getattr(value, "dtype", None)]


@functools.lru_cache(256)
def _may_mean_more(kind: type) -> bool:
    """False for most types, which then pass the gate at once."""
    array = getattr(sys.modules.get("numpy"), "ndarray", object)
    hooks = overrides(kind, array if issubclass(kind, array) else object) & set(_NUMPY_HOOKS)
    return bool(hooks) or any(hasattr(kind, name) for name in _SIGNS)


def check_elements(label: str, value: Any) -> None:
    """Raises TypeError if the numbers in an array or a scalar do not stand for themselves."""
    kind: Any = type(value)
    if not _may_mean_more(kind) and _UNITS.isdisjoint(getattr(value, "__dict__", ())):
        return None
    import numpy as np

    masked = sys.modules.get("numpy.ma")
    if kind is getattr(sys.modules.get("torch"), "Tensor", None):
        return _check_gradient(label, value)
    if masked and isinstance(value, masked.MaskedArray):
        remedy = "pass its .filled() or .compressed(), or pass its .data and .mask and use both"
        raise _refusal(label, value, "has operators of its own, and would lose its mask", remedy)
    if not isinstance(value, enum.Enum) and any(map(_has_units, [value, *_dtypes_of(value)])):
        remedy = (
            "convert it to the unit that the function expects, and pass that magnitude, "
            "as in x.m_as('m') or x.to_value('m')"
        )
        raise _refusal(label, value, "would lose its units", remedy)
    if _has_missing_values(value):
        remedy = "pass x.to_numpy(float, na_value=np.nan), or fill or drop them first"
        raise _refusal(label, value, "would lose its missing values", remedy)
    _check_gradient(label, value)
    package = kind.__module__.partition(".")[0]
    if package in _CONTAINERS or _labels_of(value) is not None:
        held = {"xarray": "data", "dask": "_meta"}.get(package)
        return check_elements(label, getattr(value, held, None)) if held else None
    base = np.ndarray if isinstance(value, np.ndarray) else object
    if hook := _own_hook(kind, base):
        remedy = (
            "apply what it stands for first, and pass the plain numbers that result; "
            "np.asarray(x) is right only if its raw elements are those numbers"
        )
        raise _refusal(label, value, f"gives functions a meaning of its own, by {hook}", remedy)
    return None


def _check_gradient(label: str, value: Any) -> None:
    torch = sys.modules.get("torch")
    if getattr(value, "requires_grad", False) is True and (not torch or torch.is_grad_enabled()):
        remedy = (
            "call this from a torch.autograd.Function whose backward uses mj.vjp, "
            "or pass x.detach() if no gradient is wanted"
        )
        raise _refusal(label, value, "that requires grad would lose its gradient", remedy)


def _own_hook(kind: type, base: type) -> str | None:
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    if tensor and issubclass(kind, tensor):
        return "__torch_dispatch__" if "__torch_dispatch__" in overrides(kind, tensor) else None
    own = overrides(kind, base)
    return next((name for name in _NUMPY_HOOKS if name in own and getattr(kind, name)), None)


@functools.lru_cache(256)
def _base_of(kind: type) -> type | None:
    """The built-in type, or NumPy's, that a subclass is compiled as."""
    import numpy as np

    if issubclass(kind, np.generic):
        return np.dtype(kind).type
    bases = (np.ndarray, bool, int, float, complex, str, tuple)
    return next((base for base in bases if issubclass(kind, base)), None)


def check_operators(label: str, value: Any) -> None:
    """Raises TypeError if Python code would treat an instance of a subclass unlike its base.

    A named tuple may have operators, since those are compiled.
    """
    kind: Any = type(value)
    base = _base_of(kind)
    if base is None or kind is base or kind.__module__.startswith("mlirjit."):
        return
    import numpy as np

    if isinstance(value, np.matrix):
        remedy = "pass np.asarray(x), and write @ where * means the matrix product"
        raise _refusal(label, value, "has operators of its own", remedy)
    own = overrides(kind, base)
    changed = own & _PROTOCOLS | own & OPERATORS
    if base is tuple and hasattr(value, "_fields"):
        changed = own & _PROTOCOLS | _added_to_named_tuple(kind) & {*value._fields, "_make"}
    elif issubclass(base, np.ndarray | np.generic):
        changed |= {name for name in own if not name.startswith("_") and hasattr(base, name)}
    if changed:
        remedy = (
            f"pass {'its items' if base is tuple else f'a plain {base.__name__}'}, "
            "and write out in the function what that does"
        )
        raise _refusal(label, value, f"has its own {min(changed)}, which would be ignored", remedy)


def _added_to_named_tuple(kind: Any) -> frozenset[str]:
    """What a subclass defines, beyond the class that `namedtuple` made."""
    maker = next(owner for owner in reversed(kind.__mro__) if "_fields" in vars(owner))
    return overrides(kind, maker)


def constructor_of(kind: Any) -> str | None:
    """The name of the method by which a named tuple's class does more than store its items."""
    return min(_added_to_named_tuple(kind) & {"__new__", "__init__"}, default=None)


def _labels_of(value: Any) -> list[tuple[Any, Any, int]] | None:
    """For each axis: its name, its index and its size. None if it is not labelled data."""
    kind: Any = type(value)
    if not _may_mean_more(kind):
        return None
    if hasattr(kind, "dims") and hasattr(kind, "isel") and hasattr(kind, "shape"):
        indexes = getattr(value, "indexes", {})
        return [(d, indexes.get(d), n) for d, n in zip(value.dims, value.shape, strict=True)]
    if hasattr(kind, "axes") and hasattr(kind, "loc"):
        return [(None, index, len(index)) for index in value.axes]
    return None


def check_unlabelled(label: str, value: Any) -> None:
    """Compiled code indexes by position, and pairs elements by position."""
    if _labels_of(value) is not None:
        remedy = "align it with the other arguments, as with .align(), and pass x.to_numpy()"
        raise _refusal(label, value, "would lose its labels", remedy)


def check_labels_agree(variables: Mapping[str, Any]) -> None:
    """Raises TypeError unless broadcasting pairs the elements that their labels would pair."""
    seen: list[tuple[str, Iterable[tuple[Any, Any, int]]]] = []
    for name, value in variables.items():
        if (axes := _labels_of(value)) is None:
            continue
        for other, others in seen:
            if not all(map(_is_same_axis, reversed(axes), others)):
                remedy = (
                    "align them first, as with .align() or xarray.broadcast(), "
                    "or pass .to_numpy() of each to pair them by position"
                )
                raise _refusal(name, value, f"has labels that differ from those of {other}", remedy)
        seen.append((name, axes[::-1]))


def _is_same_axis(a: tuple[Any, Any, int], b: tuple[Any, Any, int]) -> bool:
    (name, index, size), (other_name, other_index, other_size) = a, b
    return (
        size == other_size
        and (name is None or other_name is None or name == other_name)
        and (index is None or other_index is None or index.equals(other_index))
    )
