"""Programs whose meaning is easily lost between their text and their code."""

import collections
import dataclasses
import itertools
import math
import pickle

import numpy as np
import pytest
from helpers import agrees, define, outcome

import mlirjit as mj


@pytest.mark.parametrize("line", ["\f", "    # a\u2028b", "    # a\x85b", "    # a\fb\x1cc"])
def test_a_pickle_keeps_every_line(line, tmp_path):
    text, names = f"def f(x):\n    x[0] += 1\n{line}\n    x[0] *= 10\n", {}
    (file := tmp_path / "lines.py").write_text(text, "utf-8")
    exec(compile(text, str(file), "exec"), names)
    pickle.loads(pickle.dumps(mj.jit(names["f"])))(x := np.ones(1))
    assert x[0] == 20


def reduction(update, before=""):
    return define(
        f"import mlirjit as mj\n{before}\ndef f(x):\n    m = 0.0\n"
        f"    for i in mj.prange(len(x)):\n        {update}\n    return m"
    )


@pytest.mark.parametrize(
    ("update", "before"),
    [
        ("m = max(m, x[i])", "def max(a, b): return a + b"),
        ("m = Own.maximum(m, x[i])", "class Own:\n    def maximum(a, b): return a + b"),
        ("m = max(m, x[i], key=abs)", ""),
    ],
)
def test_what_only_looks_like_a_reduction_is_refused(update, before):
    with pytest.raises(mj.CompileError, match="carries a value"):
        mj.jit(reduction(update, before))(np.ones(9))


@pytest.mark.parametrize(
    ("update", "before"),
    [
        ("m = max(m, x[i])", "max = min"),
        ("m = larger(m, x[i])", "larger = np.maximum"),
        ("if x.ndim == 1: m = max(m, x[i])\n        else: m = max(m, x[i, 0])", ""),
    ],
)
def test_a_reduction_is_known_by_what_it_calls(update, before):
    agrees(reduction(update, before), np.sin(np.arange(100_000.0)))


@pytest.mark.parametrize(
    "subject", [range(2), range(3), collections.deque([4, 5]), [1, 2], "ab", b"ab", np.ones(2), 3]
)
def test_a_pattern_matches_any_sequence(subject):
    def f(x):
        match x:
            case [a, b]:
                return a + b
        return -1

    agrees(f, subject)


@dataclasses.dataclass
class Node:
    value: float
    next: object = None

    def get(self):
        return self.value


class Scale:
    def __call__(self, x):
        return 2 * x


def test_callable():
    def f(scale, node, n):
        chosen, maybe = (abs if n else math.sin), (scale if n else None)
        values = scale, Scale(), node, node.get, chosen, maybe, n, None, [n].count, lambda: n
        return [callable(x) for x in values]

    for n in (0, 1):
        assert mj.jit(f)(Scale(), Node(1.0), n) == f(Scale(), Node(1.0), n)


def test_nothing_is_deleted_from_a_tuple():
    def f(rows):
        first, _ = zip(*rows)  # noqa: B905
        del first[0]

    with pytest.raises(mj.CompileError, match="cannot delete from a tuple"):
        mj.jit(f)([(1, 2), (3, 4)])


@pytest.mark.parametrize(
    "body",
    [
        "raise ValueError(n) from KeyError('cause', n)",
        "raise ValueError from KeyError",
        "raise ValueError(n) from None",
        "try: return 1 // n\n    except ArithmeticError as e: raise ValueError(n) from e",
        "try: raise ValueError(n) from KeyError\n    except ValueError: raise",
    ],
)
def test_an_exception_keeps_its_cause(body):
    f = define(f"def f(n):\n    {body}")
    got, expected = (outcome(g, (0,), {})[0] for g in (mj.jit(f), f))
    assert repr(got) == repr(expected)
    assert isinstance(got.__cause__, type(expected.__cause__))


def test_fsum_of_infinities():
    f = mj.jit(lambda x: math.fsum(x))
    for x in itertools.product([math.inf, -math.inf, math.nan, 1e308], repeat=3):
        agrees(f, list(x))


def test_perm_remainder_and_ulp():
    perm, remainder = (
        mj.jit(lambda n, k: math.perm(n, k)),
        mj.jit(lambda x, y: math.remainder(x, y)),
    )
    for n, k in itertools.product([-1, 0, 5, 20], [-1, 0, 2, 20]):
        agrees(perm, n, k)
    agrees(lambda n: math.perm(n), 6)
    ulp = mj.jit(lambda x: math.ulp(x))
    edges = [
        0.0,
        -0.0,
        5e-324,
        0.1,
        2.0,
        -3.0,
        5.0,
        7.0,
        1.7976931348623157e308,
        math.inf,
        math.nan,
    ]
    for x, y in itertools.product(edges, repeat=2):
        got, expected = (outcome(g, (x, y), {})[0] for g in (remainder, math.remainder))
        assert isinstance(got, type(expected))
        assert isinstance(got, ValueError) or repr(got) == repr(expected)
        assert repr(ulp(x)) == repr(math.ulp(x))


@pytest.mark.parametrize(
    "use", ["len(x[i])", "x[i].shape", "(x[i] + 1).size", "np.zeros_like(x[i])"]
)
def test_indices_are_checked_though_no_element_is_read(use):
    f = mj.jit(define(f"def f(x, i): return {use}"))
    for index in (4, 10):
        agrees(f, np.ones(5), np.array([index]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mj.jit(lambda d: d[0])(collections.deque([1], 2)), "deque with a maxlen"),
        (lambda: mj.jit(lambda n: n.next.value)(Node(1.0, Node(2.0))), "of its own class"),
        (lambda: mj.formula("sum(x)"), "element by element"),
        (lambda: mj.formula("2 * x")(1.0), r"by name, as in f\(x=...\)"),
        (lambda: mj.jit(nopython=True), "mlirjit.numba"),
        (lambda: mj.jit("f8(f8)"), "mlirjit.numba"),
        (lambda: mj.jit(Node(1.0).get), "bound method"),
        (
            lambda: mj.jit(define("def f():\n    with np.errstate(divide='raise'): pass"))(),
            "even round the call",
        ),
    ],
)
def test_a_message_names_the_cause(mistake, message):
    with pytest.raises((mj.CompileError, TypeError), match=message):
        mistake()


def test_errstate_silences_only_the_integers_that_wrap_inside_it():
    def double(x):
        return x + x

    @mj.jit
    def f(inside, outside):
        with np.errstate(over="ignore"):
            for _ in range(3):
                inside = double(inside)
        return inside, double(outside)

    assert f(np.int8(100), np.int8(1)) == (32, 2)
    with pytest.warns(RuntimeWarning, match="overflow"):
        f(np.int8(1), np.int8(100))
