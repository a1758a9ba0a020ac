"""Ops on the values at the ends of their types.

An op must give one result whether its operands are constants or arguments, at every level, and
whatever else is in the module. Each program is a chain of two ops, since most folds need a pair.
"""

import itertools
import math
import random
import struct

import pytest
from test_upstream_folds import NEIGHBOUR

import mlirjit as mj

WIDTHS = {"i8": 8, "i32": 32, "i64": 64, "index": 64}
FORMATS = {"f32": "f", "f64": "d"}
FLOATS = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    2.0**24,
    2.0**127,
    2.0**-149,
    math.inf,
    -math.inf,
    math.nan,
]


def signed(x, bits):
    return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Plain Python, on signed values; `u` reads one as unsigned. None stands for undefined.
INTEGER_OPS = {
    "addi": lambda a, b, u: a + b,
    "subi": lambda a, b, u: a - b,
    "muli": lambda a, b, u: a * b,
    "andi": lambda a, b, u: a & b,
    "ori": lambda a, b, u: a | b,
    "xori": lambda a, b, u: a ^ b,
    "maxsi": lambda a, b, u: max(a, b),
    "minui": lambda a, b, u: min(u(a), u(b)),
    "divui": lambda a, b, u: u(a) // u(b) if b else None,
    "remui": lambda a, b, u: u(a) % u(b) if b else None,
    "ceildivui": lambda a, b, u: -(-u(a) // u(b)) if b else None,
    "divsi": lambda a, b, u: toward_zero(a, b) if b not in (0, -1) else None,
    "remsi": lambda a, b, u: a - b * toward_zero(a, b) if b not in (0, -1) else None,
    "floordivsi": lambda a, b, u: a // b if b not in (0, -1) else None,
    "ceildivsi": lambda a, b, u: -(-a // b) if b not in (0, -1) else None,
    "shli": lambda a, b, u: a << b if 0 <= b < 8 else None,
    "shrsi": lambda a, b, u: a >> b if 0 <= b < 8 else None,
    "shrui": lambda a, b, u: u(a) >> b if 0 <= b < 8 else None,
}
INDEX_OPS = {"ceildivsi": "ceildivs", "floordivsi": "floordivs", "divsi": "divs", "subi": "sub"}
FLOAT_OPS = [
    *(f"arith.{name}" for name in ("addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf")),
    "math.atan2",
    "math.powf",
]
COMPLEX_OPS = [f"complex.{name}" for name in ("add", "sub", "mul", "div")]


def literal(value, type_):
    if type_ in FORMATS:
        return f"0x{struct.pack('>' + FORMATS[type_], value).hex().upper()}"
    return str(value)


def constant(value, type_):
    if not type_.startswith("complex"):
        return f"arith.constant {literal(value, type_)} : {type_}"
    parts = ", ".join(f"{literal(part, 'f64')} : f64" for part in (value.real, value.imag))
    return f"complex.constant [{parts}] : {type_}"


def every_way(type_, chains):
    """The results of `second(first(a, b), c)`, for each way to compile them."""
    for hidden, level, neighbour in itertools.product(("abc", "a", ""), (0, 3), ("", NEIGHBOUR)):
        functions = []
        for number, (first, second, values) in enumerate(chains):
            constants = "\n".join(
                f"%{name} = {constant(value, type_)}"
                for name, value in zip("abc", values, strict=True)
                if name not in hidden
            )
            first_type, second_type = (
                "" if "index." in op else f": {type_}" for op in (first, second)
            )
            # Where the last operand repeats an earlier one, folds must see that it does.
            last = "abc"[[repr(value) for value in values].index(repr(values[2]))]
            functions.append(f"""
            func.func @f{number}({", ".join(f"%{name}: {type_}" for name in hidden)}) -> {type_} {{
              {constants}
              %x = {first} %a, %b {first_type}
              %y = {second} %x, %{last} {second_type}
              return %y : {type_}
            }}""")
        module = mj.compile("".join(functions) + neighbour, opt_level=level)
        yield [
            getattr(module, f"f{number}")(*values[: len(hidden)])
            for number, (_, _, values) in enumerate(chains)
        ]


@pytest.mark.parametrize("type_", WIDTHS)
def test_integer_ops_are_pythons(type_):
    rng, bits = random.Random(0), WIDTHS[type_]
    top = 2 ** (bits - 1)
    edges = [0, 1, -1, 2, 7, -7, top - 1, top - 2, -top, 1 - top, top // 2]
    chains, expected = [], []
    while len(chains) < 120:
        names, values = rng.choices(list(INTEGER_OPS), k=2), rng.choices(edges, k=3)
        result = values[0]
        for name, operand in zip(names, values[1:], strict=True):
            if result is not None:
                result = INTEGER_OPS[name](signed(result, bits), operand, lambda x: x % 2**bits)
        if result is not None:
            ops = [
                f"index.{INDEX_OPS[name]}"
                if type_ == "index" and name in INDEX_OPS
                else f"arith.{name}"
                for name in names
            ]
            chains.append((*ops, values))
            expected.append(signed(result, bits))
    for results in every_way(type_, chains):
        assert list(zip(chains, results, strict=True)) == list(zip(chains, expected, strict=True))


@pytest.mark.parametrize("type_", [*FORMATS, "complex<f64>"])
def test_float_ops_do_not_depend_on_what_is_known(type_):
    rng = random.Random(0)
    if type_ in FORMATS:
        ops, edges = FLOAT_OPS, FLOATS
    else:
        ops, edges = COMPLEX_OPS, [0j, -0j, 1 + 0j, 1 + 1j, 1e30 + 0j, complex(math.inf, 1)]
    chains = [(*rng.choices(ops, k=2), rng.choices(edges, k=3)) for _ in range(120)]
    # With no constants and no optimisation, there is nothing to fold.
    plain, *others = every_way(type_, chains)
    for results in others:
        for chain, result, wanted in zip(chains, results, plain, strict=True):
            is_rounded_apart = "math" in str(chain) and result == pytest.approx(wanted, 1e-6, 0)
            assert repr(result) == repr(wanted) or (wanted and is_rounded_apart), chain
