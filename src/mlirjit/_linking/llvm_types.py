"""Function types as LLVM spells them, which is how declarations and C functions are compared."""

from __future__ import annotations

import re
from typing import NamedTuple

# Stands for a C type that we know only by a typedef's name.
UNKNOWN = "?"
# LLVM's types have no sign, but a caller must widen these with zeros.
UNSIGNED = {"i8": "u8", "i16": "u16"}

_WORDS = {
    "void": "void",
    "float": "float",
    "double": "double",
    "long double": "x86_fp80",
    "_Float16": "half",
    "bool": "i1",
    "_Bool": "i1",
    "char": "i8",
    "short": "i16",
    "short int": "i16",
    "": "i32",
    "int": "i32",
    **dict.fromkeys(["long", "long int", "long long", "long long int", "PY_LONG_LONG"], "i64"),
    **dict.fromkeys(
        ["size_t", "ssize_t", "Py_ssize_t", "intptr_t", "npy_intp", "ptrdiff_t"], "i64"
    ),
    **{f"{sign}int{bits}_t": f"i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(
        ["double _Complex", "_cffi_double_complex_t", "__pyx_t_double_complex"],
        "{ double, double }",
    ),
    # C passes this in one register, unlike MLIR's complex<f32>.
    **dict.fromkeys(
        ["float _Complex", "_cffi_float_complex_t", "__pyx_t_float_complex"], "<2 x float>"
    ),
}


class FunctionType(NamedTuple):
    result: str
    parameters: tuple[str, ...]
    is_variadic: bool = False

    def __str__(self) -> str:
        return f"{self.result} ({', '.join([*self.parameters, *['...'] * self.is_variadic])})"

    def accepts(self, declared: FunctionType) -> bool:
        """Whether calling this function as `declared` passes what it expects."""
        given, wanted = declared.parameters, self.parameters
        fixed = given[: len(wanted)] if self.is_variadic else given
        # As in C, a status or a pointer may be ignored.
        ignores_result = declared.result == "void" and re.fullmatch(r"i\d+|ptr", self.result)
        return (
            len(fixed) == len(wanted)
            and all(map(_agree, fixed, wanted))
            and bool(ignores_result or _agree(declared.result, self.result))
        )


def _agree(declared: str, actual: str) -> bool:
    if declared.startswith("{") and actual.startswith("{"):
        given, wanted = split_list(declared[1:-1]), split_list(actual[1:-1])
        return len(given) == len(wanted) and all(map(_agree, given, wanted))
    # An address is often an `index` in MLIR.
    return actual in (declared, UNKNOWN, UNSIGNED.get(declared)) or {declared, actual} == {
        "ptr",
        "i64",
    }


def split_list(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "({[<") - (character in ")}]>")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parse_llvm(text: str) -> FunctionType:
    result, _, rest = text.partition(" (")
    parameters = split_list(rest[:-1])
    return FunctionType(result, tuple(p for p in parameters if p != "..."), "..." in parameters)


def parse_c(text: str) -> FunctionType | None:
    """From a signature such as "double (double, void *)", as capsules are named."""
    match = re.fullmatch(r"([^()]+?)\s*(?:\(\*\))?\((.*)\)", text.strip())
    if not match:
        return None
    parameters = [part for part in split_list(match[2]) if part != "void"]
    fixed = tuple(from_c(part) for part in parameters if part != "...")
    return FunctionType(from_c(match[1]), fixed, "..." in parameters)


def from_c(text: str) -> str:
    if "*" in text or "[" in text:
        return "ptr"
    given = ["_Complex" if word == "complex" else word for word in text.split()]
    words = [word for word in given if word not in ("const", "signed", "unsigned")]
    if words and (blas := re.fullmatch(r"__pyx_t_5scipy_6linalg_\w+_([sd])", words[0])):
        return "float" if blas[1] == "s" else "double"
    # The last word may be the parameter's name.
    may_be_named = len(words) > 1 and words[-1] != "_Complex"
    without_name = _WORDS.get(" ".join(words[:-1])) if may_be_named else None
    type_ = _WORDS.get(" ".join(words)) or without_name or UNKNOWN
    is_unsigned = "unsigned" in given or "".join(words).startswith("uint")
    return UNSIGNED.get(type_, type_) if is_unsigned else type_
