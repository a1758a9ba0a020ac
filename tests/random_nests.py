"""Writes random loop nests in Python, in which every result has one right set of bits."""

import random

import numpy as np

HEAD = """def f(a, b, c, x, y, k, n, r):
    t, u, w = np.zeros(a.shape, a.dtype), np.ones_like(x), np.zeros_like(x)
    flat = t.ravel()
    s, total, best, where = 0.0, 0, -1e9, 0
"""


class Writer:
    """Most of what it writes is in bounds, and regular enough to be optimised."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.oddness = self.random.choice([0.03, 0.1, 0.3])
        self.margin = self.random.choice([0, 0, 1, 2])
        self.outputs = self.pick("t u", "a x", "a b", "t u a", "t", "c y u").split()
        self.names = iter("ijlpqghzvomde" + "ABCDEFGHIJKLMNOPQRSTUVWXYZ")

    def pick(self, *options):
        return self.random.choice(options)

    def is_odd(self, scale=1):
        return self.random.random() < scale * self.oddness

    def index(self, variable, loops):
        if self.is_odd(0.5 + 2 * self.margin):
            return f"{variable} {self.pick('+', '-')} {self.random.randint(1, max(self.margin, 1))}"
        if not self.is_odd():
            return variable
        other = self.pick(*loops)
        return self.pick(
            f"min(max({variable} + {self.pick(-2, 1, 'r', '-r')}, 0), n - 1)",
            f"({variable} + {self.pick(-1, 1, other)}) % len(x)",
            f"min({variable} + {other}, n - 1)",
            f"{variable} - {other}",
            f"n - 1 - {variable}",
            f"{variable} // 2",
            f"k[{variable}]",
            self.pick("0", "-1", "r"),
        )

    def element(self, loops, names):
        name = self.pick(*names)
        rank = 1 if name in "xyuwk" else 2
        variables = self.random.sample(loops, min(rank, len(loops)))
        if self.random.random() < 0.6:
            variables.sort(key=loops.index)
        indices = [self.index(v, loops) for v in variables]
        indices += [self.pick("0", "r", loops[0])] * (rank - len(indices))
        if name == "t" and self.is_odd():
            return f"flat[({indices[0]}) * t.shape[1] + {indices[1]}]"
        return f"{name}[{']['.join(indices) if self.is_odd() else ', '.join(indices)}]"

    def real(self, loops, depth=0):
        if depth > 1 or self.random.random() < 0.35:
            if self.is_odd():
                return self.pick("0.5", f"float({self.integer(loops)})", "s")
            return self.element(loops, [*"bbccxy", *self.outputs[:1]])
        left, right = self.real(loops, depth + 1), self.real(loops, depth + 1)
        if self.is_odd(1.5):
            return self.pick(
                f"max({left}, {right})",
                f"math.sqrt(abs({left}))",
                f"math.sqrt({left} + 1.2)",
                f"({left} / (2.0 + abs({right})))",
                f"({left} if {self.condition(loops)} else {right})",
            )
        return f"({left} {self.pick('+', '-', '*', '* 0.5 +')} {right})"

    def integer(self, loops):
        i, j = self.pick(*loops), self.pick(*loops)
        return self.pick(
            f"{i} * {j}",
            f"({i} ^ {j})",
            f"int(k[{i}])",
            f"int(k[{i}]) * {j} // (r + 2)",
            f"(int(k[{i}]) - {j}) % 7",
            f"int({self.element(loops, 'bx')} * 100)",
            f"int(k[{i}]) * 2**{self.pick(3, 40, 52, 57)}",
        )

    def condition(self, loops):
        i, j = self.pick(*loops), self.pick(*loops)
        return self.pick(
            f"{self.element(loops, 'abx')} > {self.pick(0, 0.5, -0.9)}",
            f"{self.element(loops, 'bc')} < {self.element(loops, self.outputs)}",
            f"{i} != {j}",
            f"0 < {i} < n - 1",
            f"{i} + r < n and {j} >= r",
            f"{i} == 0 or {i} == n - 1",
            f"k[{i}] & 1",
        )

    def bounds(self, loops):
        m = self.margin
        if not self.is_odd(2):
            return f"{m}, n - {m}" if m else self.pick("n", "n", "len(x)")
        plain = ["n - 1, -1, -1", "0, n, 2", "r, n - r", "1, n, r + 1"]
        if not loops:
            return self.pick(*plain)
        i = self.pick(*loops)
        triangular = [i, f"{i} + 1", f"{i}, n", f"{i} + 1, n", f"n - {i}"]
        windows = ["3", "-r, r + 1", f"max({i} - r, 0), min({i} + r + 1, n)", f"k[{i}]"]
        return self.pick(*plain, *triangular, *triangular, *windows)

    def slices(self, loops):
        i, j = self.pick(*loops), self.pick(*loops)
        part = self.pick(":", ":", f":{i}", f"{i} + 1:", "1:-1")
        form = self.pick("[{}, {}]", "[{1}, {0}]").format
        target = self.pick(*[name for name in self.outputs if name in "abct"])
        source = self.pick(target, "b") + form(self.index(j, loops), part)
        if self.is_odd(2):
            return f"{target}{form(i, '1:')} = {target}{form(j, ':-1')} * 0.5"
        return f"{target}{form(i, part)} {self.pick('=', '+=', '-=')} x[{j}] * {source}"

    def statement(self, loops):
        kind = self.random.random()
        if kind < 0.08 and len(loops) < 3:
            return [self.slices(loops)]
        if kind < 0.2:
            return [f"total {self.pick('+=', '+=', '-=', '^=')} {self.integer(loops)}"]
        if kind < 0.25:
            return [f"s += {self.real(loops)}"]
        if self.is_odd():
            i = self.pick(*loops)
            return self.pick(
                [f"if {self.condition(loops)}:", f"    {self.pick('continue', 'break')}"],
                [f"if {self.element(loops, 'bx')} > 0.999:", "    raise KeyError('large')"],
                [
                    f"value = {self.real(loops)}",
                    "if value > best:",
                    f"    best, where = value, {i}",
                ],
                [f"left = int(k[{i}])", "while left > 0:", "    left //= 2", "    total += 1"],
            )
        assignment = self.pick("=", "=", "+=", "+=", "-=", "*=")
        line = f"{self.element(loops, self.outputs)} {assignment} {self.real(loops)}"
        if not self.is_odd(2):
            return [line]
        other = [f"    {line.partition(assignment)[0]}= {self.real(loops)}"]
        return [f"if {self.condition(loops)}:", f"    {line}", *self.pick([], ["else:", *other])]

    def loop(self, loops, depth):
        header = self.bounds(loops)
        name = next(self.names)
        lines = self.body([*loops, name], depth - 1)
        return [f"for {name} in range({header}):", *(f"    {line}" for line in lines)]

    def ordered_sum(self, loops):
        header, name = self.bounds(loops), next(self.names)
        target = self.element(loops, self.outputs)
        return [
            f"partial = {self.pick('0.0', target)}",
            f"for {name} in range({header}):",
            f"    partial {self.pick('+=', '-=')} {self.real([*loops, name])}",
            f"{target} = partial * 0.125",
        ]

    def work_array(self, loops):
        i, j = next(self.names), next(self.names)
        return [
            f"for {i} in range({self.bounds(loops)}):",
            f"    w[{i}] = {self.real([*loops, i])}",
            f"for {j} in range({self.bounds(loops)}):",
            f"    {self.element([*loops, j], self.outputs)} += w[{self.index(j, loops)}]",
        ]

    def body(self, loops, depth):
        if not depth:
            return [line for _ in range(self.pick(1, 1, 2)) for line in self.statement(loops)]
        lines = self.statement(loops) if self.random.random() < 0.2 else []
        kind = self.random.random() if depth == 1 else 1
        if kind < 0.35:
            lines += self.ordered_sum(loops) if kind < 0.27 else self.work_array(loops)
        else:
            lines += self.loop(loops, depth)
        if self.random.random() < 0.25:
            lines += self.pick(self.statement, lambda loops: self.loop(loops, 1))(loops)
        return lines

    def function(self):
        nests = [self.loop([], self.pick(1, 2, 2, 2, 3)) for _ in range(self.pick(1, 1, 2))]
        body = "".join(f"    {line}\n" for nest in nests for line in nest)
        return f"{HEAD}{body}    return t, u, s, total, best, where\n"


def source(seed):
    return Writer(seed).function()


LAYOUTS = ["apart", "apart", "apart", "same", "transposed", "shifted", "strided", "columns"]


def arguments(seed, size, layout="apart", dtype=np.float64):
    """`n` is now and then too large, and an element of `k` negative."""
    rng = np.random.default_rng(seed)
    a, b, c = (rng.uniform(-1, 1, (size, size)).astype(dtype) for _ in range(3))
    x, y = (rng.uniform(-1, 1, size).astype(dtype) for _ in range(2))
    k = rng.integers(-(seed % 5 == 0), size, size)
    if layout == "same":
        b, y = a, x
    elif layout == "transposed":
        b, x = a.T, c[size // 2]
    elif layout == "shifted":
        whole = rng.uniform(-1, 1, (size + 1, size + 1)).astype(dtype)
        a, b = whole[1:, 1:], whole[:-1, :-1]
    elif layout == "strided":
        a, x = np.repeat(a, 2, 1)[::-1, ::2], np.repeat(x, 3)[::3]
    elif layout == "columns":
        a, b = np.asfortranarray(a), np.asfortranarray(b)
    return a, b, c, x, y, k, size + int(rng.choice([0, 0, 0, 0, -2, 1])), int(rng.integers(0, 3))
