"""Outlined helpers, the chain of calls in a fault, and large functions."""

import importlib.util
import pickle
import re
from collections import namedtuple

import numpy as np
import pytest
from helpers import agrees, random

import mlirjit as mj
from mlirjit._frontend.program import functions

Point = namedtuple("Point", "x y")


@pytest.fixture
def define(tmp_path):
    def module_of(text):
        path = tmp_path / f"sample{len(list(tmp_path.iterdir()))}.py"
        path.write_text(f"import numpy as np\nimport mlirjit as mj\n{text}")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return module_of


@pytest.fixture
def outlining(monkeypatch):
    """Every call but the first of each helper goes to a function, however small that is."""
    for name in ("_TINY", "_BUDGET", "_BUDGET_IN_LOOP", "_BUDGET_IN_PRANGE"):
        monkeypatch.setattr(functions, name, 0)


def source_of(function, *arguments):
    return mj.jit(function).specialize(*arguments)._library.source.content.decode()


def helpers_in(function, *arguments):
    return len(re.findall(r"func\.func private @helper", source_of(function, *arguments)))


def chain(depth, first, step):
    lines = [f"def f0(x, t): return {first}"]
    lines += [f"def f{k + 1}(x, t): return {step.format(f=f'f{k}')}" for k in range(depth)]
    return lines


@pytest.mark.parametrize(
    ("first", "step", "x"),
    [
        ("x * t + 1", "{f}(x, t) + {f}(x + 1, t) - {f}(t, x)", 0.5),
        ("x[0] * t", "{f}(x, 0.5 * t) + {f}(x[::-1], t + 1) - {f}(x + 1, 3.0)", random(4)),
        ("np.sin(x) * t", "{f}(x, t) + {f}(x * 2, t) * {f}(x, -t) / 9", random((2, 3))),
    ],
    ids=["numbers", "constants", "arrays"],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_code_grows_with_the_source_and_not_with_the_call_tree(define, first, step, x, is_nested):
    def top(depth):
        lines = [*chain(depth, first, step), f"def top(x, t): return f{depth}(x, t)"]
        if is_nested:
            lines = ["def top(x, t):", *(f"    {line}" for line in lines[:-1])]
            lines.append(f"    return f{depth}(x, t)")
        return define("\n".join(lines)).top

    agrees(top(6), x, 0.25, rtol=1e-9)
    assert len(source_of(top(12), x, 0.25)) < 4 * len(source_of(top(6), x, 0.25))


def test_a_small_helper_is_inlined_everywhere():
    def square(x):
        return x * x

    assert helpers_in(lambda x: square(x) + square(x + 1) + square(x + 2), random(3)) == 0


def scale(x, by):
    x *= by


def tail(x):
    return x[1:]


def shift(target, source):
    target[:] = source


def sum_along(x, axis):
    return x.sum(axis)


def which_axis(x):
    return x.ndim - 1


def first_above(x, limit):
    for i, value in enumerate(x):
        if value > limit:
            return Point(i, value)
    return None


def total_of(steps, *more, **named):
    total = 0
    for i in steps:
        total += i
    return total + sum(more) + weighted(**named)


def weighted(value=1, weight=2):
    return value * weight


def adder(n):
    return lambda x: x + n


def writes(x):
    before = x + 1
    scale(x, 2.0)
    between = x + 1
    scale(x, 3.0)
    return before, between, x + 1


def aliases(x):
    a, b = tail(x), tail(x)
    b[:] = x[:-1]
    shift(a[:2], a[2:4])
    shift(x[1:], x[:-1])
    shift(x[:-1], x[1:] * 2)
    return a


def constants(x):
    return sum_along(x, 0), sum_along(x, 1), x.max(which_axis(x)), x.min(which_axis(x))


def optionals(x):
    return first_above(x, 0.0), first_above(x, 0.5), first_above(x, 99.0)


def ranges_and_stars(x):
    n = len(x)
    return total_of(range(n)), total_of(range(n, 0, -2), 1, n, weight=n), total_of((1, 2), value=3)


def closures(x):
    factor = x[0]

    def scaled(value, plus=x[1]):
        return value * factor + plus

    def twice(f, value):
        return f(f(value))

    first = twice(scaled, 1.0) + scaled(x[2])
    factor = x[3]
    return first, twice(scaled, 2.0), scaled(x[2]), adder(1)(x[0]), adder(x[1])(x[0])


def narrow_numbers(x):
    total = 0
    for value in x.astype(np.float32):
        total += value
    return (x.astype(np.float32) * weighted(total, 1) * weighted(total, 2)).dtype


@pytest.mark.parametrize(
    "function",
    [writes, aliases, constants, optionals, ranges_and_stars, closures, narrow_numbers],
)
def test_a_call_means_what_inlining_would(outlining, function):
    x = random((3, 4) if function is constants else 6)
    agrees(function, x, rtol=1e-12)
    assert helpers_in(function, x) > 0


def test_a_read_only_view_stays_so_in_a_function(outlining):
    def f(x):
        scale(x[0], 2.0)
        scale(np.diag(x), 2.0)

    with pytest.raises(ValueError, match="read-only"):
        mj.jit(f)(random((3, 3)))


def test_updates_in_a_function_are_not_lost_on_threads(outlining):
    def count(counts, label):
        counts[label] += 1

    def f(labels):
        counts = np.zeros(4)
        for i in mj.prange(len(labels)):
            count(counts, labels[i])
            count(counts, 3 - labels[i])
        return counts

    agrees(f, np.arange(400_000) % 3)


def test_a_nested_function_can_call_itself():
    def f(x, n):
        def walk(i):
            return x[i] if i < 2 else walk(i - 1) + walk(i - 2) * x[i]

        return walk(n)

    agrees(f, random(9), 8, rtol=1e-12)


def pick(x, i):
    if i == 99:
        raise LookupError("no such item")
    return x[i]


def pick_two(x, i, j):
    first = pick(x, i)
    return first + pick(x, j)


def pick_four(x, i, j, k, m):
    left = pick_two(x, i, j)
    right = pick_two(x, k, m)
    return left * right


def calls_in(error):
    text = "\n".join([str(error), *getattr(error, "__notes__", ())])
    return re.findall(r"called from here\n\s+(\w+)", text)


@pytest.mark.parametrize("is_outlined", [False, True])
@pytest.mark.parametrize(("bad", "kind"), [(9, IndexError), (99, LookupError)])
def test_a_fault_shows_the_calls_that_reached_it(request, is_outlined, bad, kind):
    if is_outlined:
        request.getfixturevalue("outlining")
    f = mj.jit(pick_four)
    chains = [["first", "left"], ["return", "left"], ["first", "right"], ["return", "right"]]
    for place, wanted in enumerate(chains):
        with pytest.raises(kind) as caught:
            f(random(3), *(bad * (i == place) for i in range(4)))
        assert calls_in(caught.value) == wanted
    if kind is IndexError:
        assert calls_in(pickle.loads(pickle.dumps(caught.value))) == wanted


def test_a_fault_on_a_worker_shows_the_calls_that_started_its_loop(outlining):
    def gather(x, at):
        total = 0.0
        for i in mj.prange(len(at)):
            total += pick(x, at[i])
        return total

    def f(x, good, bad):
        safe = gather(x, good)
        faulty = gather(x, bad)
        return safe + faulty

    good = np.zeros(1_000_000, int)
    with pytest.raises(IndexError) as caught:
        mj.jit(f)(random(3), good, np.append(good, 7))
    assert calls_in(caught.value) == ["total", "faulty"]


FLAT = {
    "guards": "".join(f"    y = y + {i}\n    if k == {i}: return y\n" for i in range(300)),
    "elifs": "    if k < 0: y = 7\n"
    + "".join(f"    elif k == {i}: y = {i * i}\n" for i in range(300))
    + "    elif k == 300: return 0\n    else: y = -y\n",
    "continues": "    for j in range(k):\n"
    + "".join(f"        if j % 307 == {i}: continue\n        y += {i}\n" for i in range(300)),
    "ors": f"    if {' or '.join(f'k == {3 * i}' for i in range(300))}: y = 5\n",
    "a kept iterator": "    pairs = zip((1, 2), (k, y))\n    if k < -5: return 0\n"
    + "    text = f'{k}'\n"
    + "".join(f"    if k == {i}: return {i}\n" for i in range(40))
    + "    for a, b in pairs: y += a * b\n    assert y, text\n",
}


@pytest.mark.parametrize("body", FLAT.values(), ids=FLAT)
def test_a_long_flat_function(define, body):
    f = define(f"def f(k):\n    y = 1\n{body}    return y\n").f
    compiled = mj.jit(f)
    for k in (-1, 0, 15, 16, 17, 33, 150, 299, 300, 400):
        assert compiled(k) == f(k)


def test_a_nest_of_loops_is_not_walked_twice_for_each_level(define, monkeypatch):
    depth, walks = 16, []
    lines = [f"{' ' * d} s{d} = 0\n{' ' * d} for i{d} in range(n[{d}]):" for d in range(depth)]
    lines.append(f"{' ' * depth} s{depth} = abs(0.5 * i0)")
    lines += [f"{' ' * d}  s{d} += s{d + 1}" for d in reversed(range(depth))]
    f = define("def f(n):\n" + "\n".join(lines) + "\n return s0").f
    call = functions.Loops.visit_Call
    monkeypatch.setattr(functions.Loops, "visit_Call", lambda *a: walks.append(1) or call(*a))
    agrees(f, 1 + (np.arange(depth) % 5 == 0))
    assert len(walks) < 2 * depth**2


TABLES = {
    "floats": tuple(np.linspace(-1, 1, 3000).tolist()),
    "ints": tuple(range(-(2**62), 2**62, 2**55)),
    "mixed": (*range(20), 0.5),
    "narrow": tuple(np.arange(50, dtype=np.uint8)),
    "bools": (True, False, False) * 9,
    "rows": tuple(Point(i, (i / 3, -1j * i)) for i in range(40)),
    "some none": (None, *range(20)),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_tuple_as_a_table(table):
    f = mj.jit(lambda i: table[i])
    for i in (0, 1, 17, -1, -len(table)):
        assert f(i) == table[i]
        assert type(f(i)) is (float if table is TABLES["mixed"] else type(table[i]))
    with pytest.raises(IndexError, match="tuple index out of range"):
        f(len(table))


def test_ranges_and_slices_can_leave_a_branch():
    def f(x, is_forward):
        steps = range(len(x)) if is_forward else range(len(x) - 1, -1, -2)
        part = slice(1, 3) if is_forward else slice(0, 4)
        total = 0.0
        for i in steps:
            total = 2 * total + x[i]
        return total, x[part]

    for is_forward in (False, True):
        agrees(f, random(6), is_forward, rtol=1e-12)


SCALE = 4.0


def test_a_nested_function_reads_the_global_that_it_declares():
    def outer(x):
        SCALE = x.sum()

        def inner():
            global SCALE
            return SCALE + sum(SCALE * item for item in x)

        return inner() - SCALE

    agrees(outer, np.arange(10.0))


def test_a_comprehension_cannot_assign_for_the_rest_of_its_statement():
    def outer(x, last):
        def inner():
            return max([(last := item * 2) for item in x]) + last

        return inner()

    with pytest.raises(mj.CompileError, match="cannot assign a variable outside"):
        mj.jit(outer)(np.arange(10.0), 9.0)
