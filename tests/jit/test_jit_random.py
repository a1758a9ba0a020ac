"""Random expressions, slices and dtypes: jitted, against NumPy."""

import numpy as np
from helpers import agrees, define, outcome, random
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import mlirjit as mj

DTYPES = st.sampled_from(["?", "i1", "u1", "i2", "u4", "i8", "u8", "f4", "f8", "c16"])
EXACT = ["+", "-", "*", "//", "%", "&", "|", "^", "<", ">=", "==", "<<", ">>", "/"]
examples = settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def is_valid(function, *arguments):
    """NumPy's TypeError is our CompileError, which has tests of its own."""
    error = outcome(function, arguments, {})[0]
    return not isinstance(error, TypeError)


def combined(parts):
    binary = st.tuples(parts, st.sampled_from(EXACT), parts).map(lambda p: "({} {} {})".format(*p))
    unary = st.sampled_from(
        ["(-{})", "abs({})", "np.sign({})", "np.square({})", "np.logical_not({})", "np.real({})"]
    )
    calls = st.sampled_from(
        ["np.maximum({}, {})", "np.where({0} != 0, {1}, {0})", "np.subtract({}, {})"]
    )
    return binary | st.builds(str.format, unary, parts) | st.builds(str.format, calls, parts, parts)


LEAVES = st.sampled_from(
    ["a", "b", "b[::-1]", "a[:, :1]", "a[1, 2]", "s", "n", "2", "-3", "0.5", "True"]
)


@examples
@given(st.recursive(LEAVES, combined, max_leaves=6), DTYPES, DTYPES, DTYPES)
def test_expressions(expression, first, second, third):
    function = define(f"def f(a, b, s, n):\n    return {expression}")
    a, b = random((3, 5), np.int64).astype(first), random(5, np.int64, seed=1).astype(second)
    arguments = (a, b, np.dtype(third).type(3), 5)
    assume(is_valid(function, *arguments))
    try:
        agrees(function, *arguments)
    except mj.CompileError as error:
        # Complex numbers have no order here.
        assert "complex" in error.message


BOUNDS = st.none() | st.integers(-7, 7)
SLICES = st.builds(slice, BOUNDS, BOUNDS, st.none() | st.integers(-3, 3).filter(bool))
ITEMS = SLICES | st.integers(-4, 4) | st.sampled_from([None, ..., [1, 0], [[2], [-1]]])


def spelled(items, numbers=None):
    """With `numbers`, each is passed when the program runs, and not written in it."""

    def number(value):
        if value is None or numbers is None:
            return "" if value is None else str(value)
        numbers.append(value)
        return f"n[{len(numbers) - 1}]"

    def item(value):
        if isinstance(value, slice):
            return ":".join(map(number, (value.start, value.stop, value.step)))
        return number(value) if isinstance(value, int) else repr(value)

    return ", ".join(map(item, items))


KEYS = st.lists(ITEMS, min_size=1, max_size=3).filter(lambda items: items.count(...) < 2)


@examples
@given(KEYS, st.booleans(), DTYPES)
def test_subscripts(key, is_dynamic, dtype):
    numbers = [] if is_dynamic else None
    text = spelled(key, numbers)
    function = define(
        f"def f(x, n):\n    old = x[{text}] * 1\n    x[{text}] = old.sum() != 0\n    return old"
    )
    agrees(function, random((4, 5, 3), np.int64).astype(dtype), tuple(numbers or ()))


@examples
@given(st.lists(SLICES, min_size=4, max_size=4), st.sampled_from(["=", "+=", "*="]), st.booleans())
def test_stores_between_views_of_one_array(slices, assignment, is_turned):
    numbers = []
    left, right = spelled(slices[:2], numbers), spelled(slices[2:], numbers)
    function = define(
        f"def f(x, n):\n"
        f"    a, b = x[{left}], x{'.T' * is_turned}[{right}]\n"
        f"    rows, columns = min(len(a), len(b)), min(a.shape[1], b.shape[1])\n"
        f"    a[:rows, :columns] {assignment} b[:rows, :columns] + 1\n"
    )
    agrees(function, random((9, 9), np.int64), tuple(numbers))


REDUCTIONS = st.sampled_from(
    ["sum", "prod", "mean", "std", "min", "max", "argmin", "argmax", "any", "all", "cumsum"]
)


@examples
@given(
    REDUCTIONS,
    st.lists(st.sampled_from([0, 1, 2, 3, 37]), min_size=1, max_size=3),
    DTYPES,
    st.data(),
)
def test_reductions(name, shape, dtype, data):
    assume(dtype != "c16" or "m" not in name.replace("sum", "").replace("mean", ""))
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    keeps = ", keepdims=True" * (name != "cumsum" and data.draw(st.booleans()))
    view = data.draw(st.sampled_from(["x", "x.T", "x[::-1]", "(x * x)"]))
    function = define(f"def f(x):\n    return np.{name}({view}, axis={axis}{keeps})")
    x = random(shape, np.int64)
    agrees(function, (np.sign(x) if name == "prod" else x).astype(dtype), rtol=1e-5)
