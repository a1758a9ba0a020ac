"""Order of evaluation, iterators, identity and wrappers, each against plain Python."""

import collections
import enum
import functools
import itertools
import math
import operator
import random
import types

import numpy as np
import pytest
from helpers import agrees, assert_same, define, outcome

import mlirjit as mj
from mlirjit.numba import njit, vectorize

Point = collections.namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "LOW HIGH")
MODULES = {x.__name__: x for x in (collections, functools, itertools, operator, random)}


def function_of(body, **names):
    function = define("def f(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n")))
    function.__globals__.update(MODULES, mj=mj, Point=Point, Level=Level, **names)
    return function


def assert_prints_alike(body, a, b=0):
    function = function_of(body)
    assert repr(outcome(mj.jit(function), (a, b), {})) == repr(outcome(function, (a, b), {}))


@pytest.mark.parametrize(
    ("body", "a", "b"),
    [
        ("def g(x=a.pop(), y=a.pop()): return x, y\nreturn g()", [1, 2], 0),
        ("return f'{a.pop():{a.pop()}}'", [3, 7], 0),
        ("return [*a, a.pop()]", [1, 2], 0),
        ("d = {}; d[Point(a, b)] = 1; return d, d[a, b], [key.y for key in d]", 1, 2),
        ("return a[Point(1, 2)]", {(1, 2): 3}, 0),
        ("return (1, 2) == a[0], a[0] != b, range(2) == a[0]", np.ones(2), [1.0, 2.0]),
        ("return bool(zip((), ()))", 0, 0),
        ("row = a[b]; row[0] = 9; a[b] += 1; return row", np.ones((2, 2)), np.array(1)),
        ("m = Level.LOW if a else Level.HIGH; return round(m), sum((m,))", 1, 0),
        ("try: import no_such_module\nexcept ImportError as e: return str(e)\nreturn ''", 0, 0),
    ],
)
def test_expressions(body, a, b):
    assert_prints_alike(body, a, b)


@pytest.mark.parametrize("items", [np.arange(5.0), [1, 2, 3, 4, 5], "abcde"])
def test_a_slice_whose_bounds_are_none_on_some_paths(items):
    @mj.jit
    def cut(items, has_start, has_stop, step):
        return items[1 if has_start else None : 3 if has_stop else None : step or None]

    for given in itertools.product((False, True), (False, True), (0, 2, -1)):
        agrees(cut, items, *given)


@pytest.mark.parametrize(
    "body",
    [
        "y = a[b]; done.append(1); result = f'{y.sum()}'",
        "y = b ** -b; done.append(1); result = f'{y.sum()}'",
        "result = f'{a[0]:d}'",
        "result = '%d' % math.nan",
    ],
)
def test_an_error_in_try_comes_where_it_is_caused(body):
    handled = "except (IndexError, ValueError): return 'caught', done\nreturn result, done"
    assert_prints_alike(f"done = [0]\ntry: {body}\n{handled}", np.ones(2), np.array([9]))


def test_a_formatted_string_shows_an_array_as_it_was(capsys):
    mj.jit(function_of("text = '%s' % (a,); a[0] = 9; print(text)"))(np.zeros(2), 0)
    assert capsys.readouterr().out == "%s\n" % (np.zeros(2),)  # noqa: UP031


@pytest.mark.parametrize("value", [2.5, -1.5, np.nan])
def test_a_list_of_floats_stored_as_integers(value):
    agrees(function_of("a[:2] = [b, 1]"), np.zeros(3, np.uint8), value)


def test_deleting_a_variable_twice():
    delete = mj.jit(function_of("x = a\nif b: del x\ndel x"))
    assert agrees(delete, 1, False) is None
    assert isinstance(agrees(delete, 1, True), UnboundLocalError)


@pytest.mark.parametrize(
    "body",
    [
        "c = [1]; c += a; c.extend(a); c[:1] = a; return c",
        "c = [1]; c += b'ab'; return c, 97 in b'ab', [x * 2 for x in b'\\xff']",
        "s = set(); s.update(a); return s, collections.Counter(a), dict.fromkeys(a, 0)",
        "return sorted(a), [*a], tuple(a), list(collections.deque(a))",
        "return list(itertools.accumulate(a)), functools.reduce(operator.add, a), math.prod(a)",
        "return operator.getitem(a, 0) * 2, random.Random(1).choice(a) * 2",
    ],
)
@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_the_items_of_bytes_are_python_ints(body, kind):
    assert_prints_alike(body, kind([201, 200]))


def test_a_store_to_a_slice_of_a_bytearray_is_not_broadcast():
    store = function_of("a[:2] = b")
    assert_prints_alike("a[:2] = b", bytearray(b"abc"), b"xy")
    with pytest.raises(ValueError, match=r":2:5: .*cannot change a buffer's length"):
        mj.jit(store)(bytearray(b"abc"), b"x")


@pytest.mark.parametrize(
    ("body", "a", "message"),
    [
        ("return [1, 2] < a", 2, "cannot take a list of 2 and a Python int"),
        ("return range(3) + a", 2, "cannot take a range and a Python int"),
        ("return -(a, b)", 2, "cannot take a tuple of 2"),
        ("return a[1:] in a", b"abc", "can look for a number"),
        ("return a in b'abc'", b"ac", "can look for a number"),
        ("return operator.add(a, a)", b"abc", "as a whole"),
        ("return (lambda x: x)(x=a, **{'x': b})", 1, "`x` is given twice"),
        ("return next(a)", [1], "takes an iterator"),
        ("it = (x for x in a)\nwhile next(it) < 3 and b < 9: b += 1", [1, 2, 3], "only once"),
        ("it = reversed((1, 2, 3)); return a in it, list(it)", 2, "only once"),
        ("it = iter(a); return list(itertools.zip_longest(it, it))", [1, 2], "only once"),
    ],
)
def test_what_would_be_wrong_is_refused(body, a, message):
    with pytest.raises(mj.CompileError, match=message):
        mj.jit(function_of(body))(a, 0)


@pytest.mark.parametrize(
    "items", [[1, 2, 3], np.arange(5.0), np.eye(3), (1, 2, 3), "abc", range(4), b"abc", []], ids=str
)
def test_next_before_a_loop(items):
    assert_prints_alike("it = iter(a); first = next(it, None); return first, list(it)", items)


@pytest.mark.parametrize(
    "body",
    [
        "while next(it) < 3 and b < 9: b += 1\nreturn b, next(it, -1), next(it, -1)",
        "return [next(it) * next(it) for _ in range(b)], sum(it)",
        "if b: next(it)\nreturn list(zip(it, a))",
        "for _ in range(9): next(it, 0)\na.append(3); return next(it, -1)",
        "for _ in range(9): next(it)",
    ],
)
def test_an_iterator_keeps_its_place(body):
    agrees(function_of(f"it = iter(a)\n{body}"), [1, 2, 3, 7], 1)


@pytest.mark.parametrize("rows", [0, 1, 3])
@pytest.mark.parametrize(
    "result", ["sum(a)", "sum(a, 2.5)", "sum(a) + 1", "sum(a[a[:, 0] < 0])", "sum(a, a.sum(0)[:1])"]
)
def test_a_sum_of_no_rows_is_its_start(result, rows):
    agrees(function_of(f"return {result}"), np.ones((rows, 3), np.float32), 0)


@pytest.mark.parametrize(
    "result", ["[sum(a) for _ in range(b)]", "np.allclose(sum(a), 2)", "sum(a, np.float32([1]))[0]"]
)
def test_a_sum_of_rows_where_only_an_array_will_do(result):
    function = mj.jit(function_of(f"return {result}"))
    agrees(function, np.ones((2, 3)), 2)
    with pytest.raises(TypeError, match=r":2:.*this sum has no items"):
        function(np.ones((0, 3)), 2)


@pytest.mark.parametrize("total", [lambda x: sum(x), lambda x: sum(row for row in x)])
def test_transforms_of_a_sum_of_rows(total):
    x = np.arange(6.0).reshape(2, 3)
    assert_same(mj.jvp(total, (x,), (2 * x,)), (sum(x), sum(2 * x)))
    assert_same(mj.vmap(total)(np.stack([x, -x])), np.stack([sum(x), sum(-x)]))


@pytest.mark.parametrize("read", ["sum(total for _ in range(2))", "current()"])
def test_a_nested_scope_sees_the_running_total_of_a_prange(read):
    body = "total = 0\ndef current(): return total\nfor i in mj.prange(len(a)):\n"
    agrees(function_of(f"{body}    total += 1\n    a[i] = {read}"), np.zeros(5), 0)


@pytest.mark.parametrize("test", ["a is G", "a == G", "a in (G,)", "[a][0] is not G"])
@pytest.mark.parametrize("make", [lambda: {1: 2}, lambda: {"x": 2}, lambda: Base()])
def test_an_argument_may_be_a_global(test, make):
    known = make()
    function = function_of(f"return {test}", G=known)
    jitted = mj.jit(function)
    for given in (known, make()):
        assert jitted(given, 0) == function(given, 0)


class Base:
    def __init__(self):
        self.stored, self.__hidden = np.ones(2), 1

    def shifted(self, x):
        return x + 1

    def hidden(self):
        return self.__hidden


class Derived(Base):
    @property
    def values(self):
        return self.stored.copy()

    @values.setter
    def values(self, new):
        self.stored = new

    def shifted(self, /, x):
        return 2 * super().shifted(x)


def test_an_update_in_place_runs_the_setter():
    function = function_of("a.values += b; return a.stored")
    assert_same(mj.jit(function)(Derived(), 2), function(Derived(), 2))


def test_super_with_a_positional_only_receiver():
    assert mj.jit(function_of("return a.shifted(b)"))(Derived(), 2) == Derived().shifted(2)


def test_a_private_name_is_refused_by_name():
    with pytest.raises(mj.CompileError, match="uses the private name `__hidden`"):
        mj.jit(function_of("return a.hidden()"))(Base(), 0)


@pytest.mark.parametrize("inner", [mj.jit, njit, njit(forceobj=True)])
@pytest.mark.parametrize("outer", [mj.jit, njit])
def test_a_wrapper_of_a_jitted_function_is_not_skipped(inner, outer):
    wrapped = inner(lambda x: x + 1)

    @functools.wraps(wrapped)
    def doubled(x):
        return 2 * wrapped(x)

    assert outer(doubled)(3) == outer(lambda x: doubled(x))(3) == doubled(3) == 8


def test_a_wrapper_of_a_jitted_generator_is_not_skipped():
    @mj.jit
    def count(n):
        yield from range(n)

    @functools.wraps(count)
    def doubled(n):
        for i in count(n):
            yield 2 * i

    assert list(mj.jit(doubled)(3)) == mj.jit(lambda n: list(doubled(n)))(3) == [0, 2, 4]


def test_a_signature_leaves_out_further_keywords():
    @njit("f8(f8)")
    def scaled(x, **k):
        return x * k.get("by", 2)

    assert_same((scaled(3), scaled(3, by=5), njit(lambda: scaled(1, by=4))()), (6.0, 15.0, 4.0))


def test_a_signature_of_the_wrong_length_raises_at_once():
    with pytest.raises(TypeError, match=r"semantics.py:\d+: .* 1 argument types, but .* takes 2"):
        njit("f8(f8)")(lambda x, y=1.0: x + y)


def test_a_keyword_of_a_vectorized_function_is_not_taken_for_its_output():
    half = vectorize(["f8(f8)"])(lambda x: x / 2)
    with pytest.raises(mj.CompileError, match="takes no `where`"):
        njit(lambda x, y: half(x, where=y))(np.ones(2), np.ones(2))


def test_numbas_statistics_are_doubles_under_any_name():
    x, names = np.linspace(0, 1, 7, dtype=np.float32), types.SimpleNamespace(spread=np.std)
    assert njit(lambda x: names.spread(x))(x) == njit(lambda x: np.std(x))(x)
    assert njit(lambda x: names.spread(x))(x) == pytest.approx(np.std(x, dtype=float), rel=1e-12)


@pytest.mark.parametrize(
    "power", ["a ** 0.5", "a ** -0.5", "a ** 1.5", "a ** b", "a ** -math.inf", "math.pow(a, 0.5)"]
)
@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_powers_of_zeros_and_infinities(power, kind):
    function = function_of(f"return {power}", math=math)
    jitted = mj.jit(function)
    for base in (-0.0, 0.0, -math.inf, math.inf, math.nan, 4.0):
        got, expected = (outcome(f, (kind(base), 0.5), {})[0] for f in (jitted, function))
        if isinstance(expected, Exception):
            assert isinstance(got, type(expected))
        else:
            assert repr(got) == repr(expected)


@pytest.mark.parametrize(
    "call", ["max(a[i], m)", "min(a[i], m)", "max(a[i], a[1], m)", "max(m, a[i])"]
)
def test_an_extreme_in_a_prange_meets_nans(call):
    jitted = mj.jit(function_of(f"m = b\nfor i in mj.prange(len(a)): m = {call}\nreturn m"))
    for place in (0, 50_000, -3, -1):
        x = np.random.default_rng(0).normal(size=100_000)
        x[place] = np.nan
        agrees(jitted, x, np.float64(0))
        agrees(jitted, x, np.float64("nan"))


@pytest.mark.parametrize(
    "use",
    ["sum(i)", "next(i)", "[x for x in i]", "2 in i", "max(i, key=abs)", "list(zip(i, 'ab'))"],
)
def test_a_flat_iterator_never_starts_again(use):
    x = np.arange(6.0).reshape(2, 3).T
    assert_prints_alike(f"def g(i): return {use}\nreturn g(a.flat), g(a.flat)", x)
    for twice in (f"{use}, {use}", f"[{use} for _ in range(b)]"):
        with pytest.raises(mj.CompileError, match=r"(?s):2:.*only once"):
            mj.jit(function_of(f"def g(i): return {twice}\nreturn g(a.flat)"))(x, 2)


@pytest.mark.parametrize("op", ["+", "-", "*", "/", "**", "==", "!="])
@pytest.mark.parametrize("other", [np.float64(0), np.float64(2), np.float32(2), np.int64(2)])
def test_a_python_complex_takes_a_float64_as_a_float(op, other):
    function = function_of(f"return a {op} b")
    got, expected = (outcome(f, (1j, other), {})[0] for f in (mj.jit(function), function))
    if isinstance(expected, Exception):
        assert isinstance(got, type(expected))
    else:
        assert type(got) is type(expected)
        assert got == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "return int(np.maximum(a[b], 2)), isinstance(np.abs(a[b]), float), np.sqrt(a[b])",
        "return np.ones(2, np.float32) * a[b], np.arange(3) / a[b], np.arange(3) < a[b]",
        "return np.full(2, a[b], float), np.array((a[b], a[1])), np.linspace(0, a[b], 3)",
        "x = np.zeros(2, np.int64); x[0] = a[b]; x[1:] = a[b]; return x",
        "d = {float(a[b]): 1}; d[float(a[b])] += 1; return d",
    ],
)
def test_numpy_takes_an_int_from_among_floats(body):
    for place in (0, 1):
        assert_prints_alike(body, [2**60 + 1, 0.5], place)


@pytest.mark.parametrize(
    "result",
    [
        "np.arange(3) * a[b]",
        "np.where(np.ones(2), a[b], 0)",
        "np.full(2, a[b])",
        "np.arange(a[b])",
        "np.array((a[b], 1))",
        "{a[b]: 1}",
        "{(a[b], 1)}",
    ],
)
def test_an_int_from_among_floats_never_passes_for_a_float(result):
    assert_prints_alike(f"return {result}", [3, 0.5], 1)
    with pytest.raises(TypeError, match=r":2:.*also holds floats"):
        mj.jit(function_of(f"return {result}"))([3, 0.5], 0)


def test_an_int_from_among_floats_updates_a_key_that_is_there():
    assert_prints_alike("for x in a: b[x] += 1", [3, 0.5], {3: 0, 0.5: 0})
