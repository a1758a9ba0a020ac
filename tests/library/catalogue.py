"""The calls in catalogue.txt as functions, and operands for them.

With sizes n and k, the operands are:
  x, y (n)   v (k)   a, b (n, k)   t (n, k, 3)     of the dtype that is tried
  s (n, n) and r (n + 2, n), well-conditioned      p (n, n), positive definite
  i (k), indices below n    c (n), a mask    q (3), shares from 0 to 1

The notes after a line are:
  finite, no infinity, not empty, irrational       what its data must be
  no gradient   the derivative is refused
"""

import ast
import operator
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from helpers import define
from numpy.lib import stride_tricks
from numpy.polynomial import polynomial, polyutils
from scipy import linalg, special

DTYPES = {"b": "?", "i": "bBhiIlL", "f": "dfd", "c": "DF"}
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: np.repeat(a, 2, -1)[..., ::2],
    lambda a: np.ascontiguousarray(a[::-1])[::-1],
]


def list_of(items):
    """Only its order and its last item, since compiled code makes no lists."""
    checksum = 0.0
    for count, item in enumerate(items, 1):
        first = item[0][0] - item[0][1] if isinstance(item[0], tuple) else item[0] - item[1]
        checksum += count * (first + (item[1] > 0))
    return checksum


def total_of(cells):
    total = 0.0
    for cell in cells:
        total = total / 2 + float(cell)
    return total


NAMES = {
    "P": polynomial,
    "as_strided": stride_tricks.as_strided,
    "linalg": linalg,
    "list_of": list_of,
    "operator": operator,
    "polyutils": polyutils,
    "sliding_window_view": stride_tricks.sliding_window_view,
    "special": special,
    "total_of": total_of,
}


class Call(NamedTuple):
    kinds: str
    code: str
    notes: list

    @property
    def parameters(self):
        used = {node.id for node in ast.walk(ast.parse(self.code)) if isinstance(node, ast.Name)}
        return sorted(used.intersection("xyvabtsrpicqnk"))

    def function(self, result="{}"):
        *statements, last = self.code.split("; ")
        lines = [*statements, f"return {result.format(f'({last})')}"]
        function = define(f"def f({', '.join(self.parameters)}):\n    " + "\n    ".join(lines))
        function.__globals__.update(NAMES)
        return function

    def pick(self, choices, turn):
        """Each turn gives another of them, and each call starts from its own."""
        return choices[(zlib.crc32(self.code.encode()) + turn) % len(choices)]

    def dtype(self, turn):
        kind = self.pick(self.kinds, turn)
        return np.dtype(self.pick(DTYPES[kind], turn // len(self.kinds)))

    def operands(self, n, k, numbers, layout=LAYOUTS[0]):
        """`numbers` gives an array of a shape."""
        rng = np.random.default_rng(n + 100 * k)

        def dominant(rows):
            matrix = numbers((rows, n))
            return (matrix + np.eye(rows, n) * (64 + 3 * np.arange(n))).astype(matrix.dtype)

        def definite():
            matrix = dominant(n)
            return np.triu(matrix, 1) + np.triu(matrix, 1).conj().T + np.diag(np.diag(matrix).real)

        shapes = {"x": (n,), "y": (n,), "v": (k,), "a": (n, k), "b": (n, k), "t": (n, k, 3)}
        makers = {
            **{name: lambda shape=shape: numbers(shape) for name, shape in shapes.items()},
            "s": lambda: dominant(n),
            "r": lambda: dominant(n + 2),
            "p": definite,
            "i": lambda: rng.integers(0, max(n, 1), k),
            "c": lambda: rng.random(n) < 0.6,
            "q": lambda: np.array([0.5, 0.27, 1.0]),
        }
        sizes = {"n": n, "k": k}
        return [sizes[x] if x in sizes else layout(makers[x]()) for x in self.parameters]


def _read():
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if line and not line.startswith("#"):
            kinds, code = line.split(" ", 1)
            code, _, notes = code.partition("  # ")
            yield Call(kinds, code, notes.split(", "))


CALLS = list(_read())
