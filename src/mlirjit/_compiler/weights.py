"""Weights: the large constants of a source, which stand beside its text as bytes."""

from __future__ import annotations

import binascii
import re
from collections.abc import Sequence

import numpy as np

from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._native import engine

if TYPE_CHECKING:
    from collections.abc import Callable

PREFIX = "mlirjit_weight_"
# A cache line, which is also the widest vector.
ALIGNMENT = 64
# As minWeightBytes, in native/analysis/CostModel.h.
LEAST_BYTES = 64 << 10

# MLIR adds a suffix to a name that it has seen before.
_NAME = rb"dense_resource<%s(\d+)(?:_\d+)*>" % PREFIX.encode()
_TENSOR_TYPE = rb">\s*:\s*tensor<[\dx]+(?:b?f16|f32|f64|[su]?i(?:8|16|32|64)|complex<f\d\d>)>"
_DECODED_AT_ONCE = 1 << 22


def _named(number: int) -> bytes:
    return b"dense_resource<%s%d>" % (PREFIX.encode(), number)


def allocate(size: int) -> memoryview:
    """Aligned bytes. NumPy asks for huge pages where that pays."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].data


def copy_of(weight: memoryview) -> memoryview:
    copy = allocate(len(weight))
    copy[:] = weight
    return copy


def aligned(weight: memoryview) -> memoryview:
    return copy_of(weight) if engine.address_of(weight) % ALIGNMENT else weight


def renumbered(content: bytes, number: Callable[[int], int]) -> bytes:
    return re.sub(_NAME, lambda match: _named(number(int(match[1]))), content)


def with_those_named(source: Source, weights: Sequence[memoryview]) -> Source:
    """Gives it those of the weights that its text names, numbered as they appear."""
    numbers: dict[int, int] = {}

    def renumber(old: int) -> int:
        return numbers.setdefault(old, len(numbers)) if old < len(weights) else old

    content = renumbered(source.content, renumber)
    return source._replace(content=content, weights=tuple(weights[old] for old in numbers))


def _decoded(digits: memoryview) -> memoryview | None:
    weight = allocate(len(digits) // 2)
    try:
        for start in range(0, len(digits), _DECODED_AT_ONCE):
            piece = binascii.unhexlify(digits[start : start + _DECODED_AT_ONCE])
            weight[start // 2 : start // 2 + len(piece)] = piece
    except binascii.Error:
        return None
    return weight


def without_hex(source: Source) -> Source:
    """Takes the long hex strings of tensors out of a text, which MLIR would copy several times.

    Each line keeps its number. What looks wrong stays, for the parser to report.
    """
    text, weights, pieces, resources = source.content, list(source.weights), [], {}
    kept = end = 0
    while (start := text.find(b'"0x', end)) >= 0 and (end := text.find(b'"', start + 1)) >= 0:
        if end - start < 2 * LEAST_BYTES:
            continue
        digits, before = memoryview(text)[start + 3 : end], text[max(start - 300, 0) : start]
        if before.endswith(b"dense<") and (after := re.compile(_TENSOR_TYPE).match(text, end + 1)):
            if weight := _decoded(digits):
                pieces += [text[kept : start - len(b"dense<")], _named(len(weights))]
                weights.append(weight)
                kept = after.start() + 1
        # A resource's first four bytes are its alignment.
        elif (key := re.search(rb'[\s{,]([\w.$-]+|"[^"\n]+")\s*:\s*\Z', before)) and (
            weight := _decoded(digits[8:])
        ):
            resources[key[1]] = len(weights)
            pieces.append(text[kept : start + 3 + 8])
            weights.append(weight)
            kept = end
    if not pieces:
        return source
    content = re.sub(
        rb"dense_resource<([^>\n]+)>",
        lambda use: _named(resources[use[1]]) if use[1] in resources else use[0],
        b"".join([*pieces, text[kept:]]),
    )
    # These need their values while they are compiled.
    if re.search(
        rb"%s.*vector<|(?:llvm\.mlir\.constant\(|thread_local.*)%s" % (_NAME, _NAME), content
    ):
        return source
    return source._replace(content=content, weights=tuple(weights))
