"""Formulas give what NumPy gives."""

import math
import pickle
import re

import numpy as np
import pytest
import scipy.special
import sympy
from helpers import ir_of, random
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mlirjit as mj
from mlirjit._frontend.ir.ufunc_table import ALIASES, FUNCTIONS

BLACK_SCHOLES = """
    spread = sigma * sqrt(T)  # over the option's life
    d1 = (log(S / K) + (r + sigma^2 / 2) * T) / spread
    S * ndtr(d1) - K * exp(-r * T) * ndtr(d1 - spread)"""


def by_scipy(name):
    """Its releases differ on the dtype for narrow numbers, and a formula's does not."""
    function = getattr(scipy.special, name)
    return lambda *xs: function(
        *(np.asarray(x, float if np.asarray(x).itemsize < 4 else None) for x in xs)
    )


ORACLES = {name: getattr(np, name, None) or by_scipy(name) for name in FUNCTIONS}
ORACLES |= {alias: ORACLES[name] for alias, name in ALIASES.items()} | {"pi": math.pi}
DTYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8", "c16"]


def by_numpy(text, **variables):
    with np.errstate(all="ignore"):
        return eval(text.replace("^", "**"), dict(ORACLES), variables)


def assert_agrees(text, **variables):
    result, expected = mj.formula(text)(**variables), np.asarray(by_numpy(text, **variables))
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "fc":
        eps = np.finfo(expected.dtype).eps
        np.testing.assert_allclose(result, expected, 16 * eps, eps)
    else:
        np.testing.assert_array_equal(result, expected)


def awkward(dtype, seed):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        numbers = [0, 1, 2, 7, 100, info.max, info.min, *[-1, -7] * (dtype.kind == "i")]
    elif dtype.kind == "c":
        numbers = [1, 0.5 - 2j, -3 + 1j, 0.25j]
    else:
        numbers = [0, -0.0, 0.1, 0.5, 1, -1, 2.5, -7.5, 3, np.inf, -np.inf, np.nan]
    return np.array(numbers, dtype).reshape([-1] + [1] * seed)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function(name):
    names = "abc"[: FUNCTIONS[name].arity]
    text = f"{name}({', '.join(names)})"
    for dtype in ["f8", "f4", "i4", "u1", "?", "c16"]:
        variables = {letter: awkward(dtype, i) for i, letter in enumerate(names)}
        if name == "round" and dtype == "?":
            continue  # NumPy makes a float16 of it
        if name == "power" and dtype == "i4":
            variables["b"] = variables["b"].clip(0)
        try:
            assert_agrees(text, **variables)
        except mj.CompileError as error:
            assert "cannot take" in str(error)
            if dtype != "c16":
                with pytest.raises(TypeError):
                    by_numpy(text, **variables)


def expressions():
    def combine(parts):
        operators = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", ">="])
        return st.one_of(
            st.builds("({} {} {})".format, parts, operators, parts),
            st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts),
            st.builds("(-{})".format, parts),
            st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
            st.builds("where({}, {}, {})".format, parts, parts, parts),
        )

    return st.recursive(
        st.sampled_from(["x", "y", "x", "y", "k", "3", "0.5"]), combine, max_leaves=6
    )


@settings(max_examples=120)
@given(
    expressions(),
    st.sampled_from(DTYPES[:-1]),
    st.sampled_from(DTYPES[:-1]),
    st.sampled_from([2, 1.5, np.float32(2)]),
)
def test_random_expressions(text, first, second, k):
    given_ = {
        "x": random((5, 1), int).astype(first),
        "y": random(37, int, 1).astype(second),
        "k": k,
    }
    variables = {name: value for name, value in given_.items() if re.search(rf"\b{name}\b", text)}
    assume(variables.keys() & {"x", "y"})
    try:
        by_numpy(text, **variables)
    except (TypeError, OverflowError, ZeroDivisionError):
        assume(False)
    assert_agrees(text, **variables)


@pytest.mark.parametrize(
    "text",
    [
        "-x^2", "2^-x * 3", "2^x^2", "x**2 + x^3 - x^0.5", "2 * -x", "x - 1 - 2 / 4 / x",
        "1e-3*x+.5", "10^20 * x", "2^-1 * x", "pi * x % 2", "1j * x",
        "(x > 1) & (x < 3) | ~(x > 0)",
    ],
)  # fmt: skip
def test_precedence_is_pythons(text):
    assert_agrees(text, x=np.linspace(0.5, 3.5, 7))


def test_what_python_would_read_otherwise():
    alpha = "\N{GREEK SMALL LETTER ALPHA}"
    x = np.arange(5.0)
    assert mj.formula("1 < x <= 3 and not x == 2")(x=x).tolist() == [0, 0, 0, 1, 0]
    assert mj.formula("max(x, 1, 4 - x)")(x=x).tolist() == [4, 3, 2, 3, 4]
    assert mj.formula(f"lambda * {alpha}")(**{"lambda": 2, alpha: 3}) == 6
    assert mj.formula("\ufeffa = x + 1\r\na = (a *\r\n a)\r\n")(x=2) == 9


def test_black_scholes():
    price = mj.formula(BLACK_SCHOLES)
    assert price.variables == ("sigma", "T", "S", "K", "r")
    value = price(S=100, K=100, r=0.05, sigma=0.2, T=1)
    assert type(value) is np.float64 and value == pytest.approx(10.450583572185565, rel=1e-14)
    spots = np.linspace(50, 150, 100_001, dtype=np.float32)
    assert mj.formula("y - x").specialize(x=1.0, y=10.0)(1.0, 10.0) == 9
    kernel = price.specialize(S=spots, K=100.0, r=0.05, sigma=0.2, T=np.float32(1))
    loops = ir_of(kernel, "loops")
    assert "vector<" in loops and "mlirjit.task" in loops
    saved = mj.load(mj.build({"price": kernel}))
    assert saved.price(spots, 100.0, 0.05, 0.2, 1.0)[50_000] == pytest.approx(value)
    assert saved.ir("loops").count("memref.alloc(") == 1


def test_broadcasting_and_layouts():
    f, grid = mj.formula("a - 2 * b"), random((6, 40))
    odd = np.zeros(40, [("pad", "u1"), ("value", ">f8")])
    odd["value"] = grid[0]
    arrays = [grid, grid[:1], grid[:, :1], grid[0], grid[::-1, ::-1], np.asfortranarray(grid)]
    arrays += [odd["value"], grid[0].tolist(), np.array(2.0), grid[:0, :1, None], 3, True]
    for _ in range(2):
        for other in arrays:
            np.testing.assert_array_equal(
                f(a=grid, b=other), grid - 2 * np.asarray(other), strict=True
            )
    with pytest.raises(ValueError, match=r"a \(6, 40\), b \(39,\)"):
        f(a=grid, b=grid[0, 1:])


def test_out():
    f, x = mj.formula("2 * x + y"), np.arange(50.0)
    for out in (np.empty(50), np.empty((3, 50), "f4"), np.empty(100)[::2], np.empty(50, ">f8")):
        assert f(x=x, y=1, out=out) is out
        assert (out == 2 * x + 1).all()
    f(x=x, y=x[::-1], out=x)
    np.testing.assert_array_equal(x, np.arange(50.0) + 49)
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(5), 3, writeable=True)
    assert (f(x=windows, y=1, out=windows) == 1).all()
    with pytest.raises(ValueError, match=r"out: expected shape \(50,\), got \(1,\)"):
        f(x=x, y=1, out=np.empty(1))
    with pytest.raises(TypeError, match="float64 in an array of int64"):
        f(x=x, y=1, out=np.empty(50, int))


def test_several_results():
    f, x = mj.formula("s = x + 1; s * s, s > 2"), np.arange(4, dtype=np.uint8)
    squares, large = f(x=x)
    assert (squares.dtype, squares.tolist(), large.tolist()) == ("u1", [1, 4, 9, 16], [0, 0, 1, 1])
    out = (np.empty(4), np.empty(4, bool))
    assert f(x=x, out=out) is out and out[0].tolist() == [1, 4, 9, 16]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("S * epx(T)", 5, "no function `epx`.*did you mean exp?"),
        ("2x", 2, r"to multiply, write \*"),
        ("np.exp(x)", 3, "write a function's name alone"),
        ("(a + b", 1, "never closed"),
        ("a + b)", 6, "never opened"),
        ("a + * b", 5, "expected a number, a name or a bracket"),
        ("a if b else c", 3, r"write where\("),
        ("where(a, b)", 1, "takes 3 arguments, got 2"),
        ("a\n+ b", 1, "put brackets round the whole"),
        ("a = x; + b", 8, "leaves the line before unused"),
        ("9^9^9", 2, "too large"),
        ("1 / 0", 3, "division by zero"),
        ("out + 1", 1, "needs another name"),
        ("__import__('os').getcwd()", 1, "no function `__import__`"),
    ],
)
def test_mistakes_in_the_text(text, column, message):
    with pytest.raises(mj.CompileError, match=re.compile(message, re.DOTALL)) as caught:
        mj.formula(text)
    assert (caught.value.line, caught.value.column) == (1, column)
    assert f"\n  {' ' * (column - 1)}^" in str(caught.value)


def test_mistakes_in_the_call():
    with pytest.raises(
        TypeError, match=r"2:5: no value .* `d_1`\n.*\n {6}\^\nhint: did you mean d1"
    ):
        mj.formula("d1 = x\n2 * d_1")(x=1.0)
    with pytest.raises(TypeError, match="did you mean sigma"):
        mj.formula("sgima * 2")(sigma=1.0)
    with pytest.raises(TypeError, match="no variable `y`; it has: x"):
        mj.formula("x")(x=1.0, y=2.0)
    with pytest.raises(TypeError, match="x: expected a number or an array of numbers, got str"):
        mj.formula("x")(x="1")
    with pytest.raises(mj.CompileError, match="put brackets round each comparison"):
        mj.formula("x > 0 & x < 1")(x=0.5)
    with pytest.raises(ValueError, match=r"1:3: an integer cannot be raised.*\n  x \^ n"):
        mj.formula("x ^ n")(x=np.arange(3), n=-1)
    many = mj.formula("+".join(f"x{i}" for i in range(501)))
    with pytest.raises(ValueError, match="at most 500 arrays"):
        many(**dict.fromkeys(many.variables, np.ones(3)))
    f = mj.formula("x + n")
    assert f(x=np.ones(3, "i1"), n=5).tolist() == [6, 6, 6]
    for n in (300, 2**63):
        with pytest.raises(OverflowError):
            f(x=np.ones(3, "i1"), n=n)


def test_sympy():
    x, y = sympy.symbols("x y")
    piece = sympy.Piecewise((sympy.sqrt(x), x > 2), (sympy.Max(x, y, 1.5), True))
    expression = piece / y**2 + sympy.Rational(1, 3) * sympy.erf(x) * sympy.pi - sympy.exp(-x / y)
    xs, ys = np.arange(1, 5), np.arange(2, 6)
    expected = [float(expression.subs({x: a, y: b})) for a, b in zip(xs, ys, strict=True)]
    f = pickle.loads(pickle.dumps(mj.formula(expression)))
    np.testing.assert_allclose(f(x=xs, y=ys), expected, rtol=1e-14)
    with pytest.raises(mj.CompileError, match="cannot compute zeta"):
        mj.formula(sympy.zeta(x))


def test_sympys_quotients_and_differences_are_as_written():
    x, y = sympy.symbols("x y")
    assert mj.formula(sympy.floor(x / y) + x / 49)(x=np.array([49.0]), y=49.0) == 2
    assert mj.formula(x**-2)(x=np.array([100_000], "i4")) == 1e-10
    assert mj.formula(x - 2 * y - 1)(x=np.array([9], "u1"), y=np.array([3], "u1")) == 2
    assert mj.formula(-x - y / 2 + sympy.sqrt(x) + 1 / sympy.sqrt(x))(x=4.0, y=1) == -2
    with pytest.raises(mj.CompileError, match="two different symbols are named x"):
        mj.formula(x - sympy.Symbol("x", positive=True))


def test_python_numbers_act_as_in_python():
    x = np.array([1, 2], np.float32)
    for text in (
        "x * ((a > 0) + (b > 0))",
        "x * ((a > 0) - (a < 0))",
        "x * (1 - b) + b",
        "x * (b + b)",
    ):
        assert_agrees(text, **{k: v for k, v in {"x": x, "a": 1, "b": True}.items() if k in text})
    with pytest.raises(OverflowError, match="does not fit in 64 bits"):
        mj.formula("x * 10^n")(x=x, n=20)
    f = mj.formula("x + n")
    assert f(x=x, n=-(2**63))[0] == -(2.0**63)
    with pytest.raises(OverflowError):
        f(x=x, n=2**64 - 1)
    micro, mu = "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}"
    assert [mj.formula(f"2 * {micro}")(**{name: 2}) for name in (micro, mu)] == [4, 4]
    assert mj.formula("a = x + 1\n-a")(x=1) == -2


def test_pickles_keep_their_options():
    f = pickle.loads(pickle.dumps(mj.formula("x + 1", parallel=False)))
    assert f(x=[1, 2]).tolist() == [2, 3]
    assert "mlirjit.task" not in ir_of(f.specialize(x=[1, 2]), "loops")


def test_long_and_deep_formulas():
    x, count = np.linspace(-1, 1, 33), 5000
    long = " + ".join(f"{i % 7} * sin({i} * x)" for i in range(count))
    expected = sum(i % 7 * np.sin(i * x) for i in range(count))
    np.testing.assert_allclose(mj.formula(long)(x=x), expected, atol=1e-9)
    deep = "(1 + x * " * count + "1" + ")" * count
    np.testing.assert_allclose(mj.formula(deep)(x=x), np.polyval(np.ones(count + 1), x))
