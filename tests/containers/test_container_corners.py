"""Aliases, keys and kinds of container that are easy to get subtly wrong."""

import collections
import heapq
import pickle
import types
import typing

import numpy as np
import pytest
from helpers import agrees, define, outcome, read_only

import mlirjit as mj

A = np.arange(4.0)
ITEMS = [1, 2, 3]


def function_of(body):
    return define("def f(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n")))


@pytest.mark.parametrize(
    ("body", "a", "b"),
    [
        ("x = b[1]; a[0][1] = 9; return b[1] + x", [A], A),
        ("for i in range(3): b[i + 1] = a.x[i] + 10", types.SimpleNamespace(x=A), A),
        ("a['p'][1:] = a['q'][:-1]; c = a['p'] * 2; a['q'][1] = 9; return c", {"p": A, "q": A}, 0),
        ("c = []; c.append(a); c[0][0] = 1", A, 0),
        ("a['p'].append(3); return len(a['q'])", {"p": ITEMS, "q": ITEMS, "r": 1.5}, 0),
        ("old = a.x; a.x = [5]; old.append(2); return old", types.SimpleNamespace(x=[1]), 0),
        ("for (k, _), v in zip(a.items(), a.values()): a[2] = 50; a[k] = v + 1", {1: 1, 2: 2}, 0),
        ("a[5] = 6; return b in a, b + 0.5 in a, list(a)", {1: 2, 2**53 + 1: 4}, 1.0),
        ("a[2.5] = 3", {1: 2, -0.0: 1}, 0),
        ("return b in a, -1 in {b: 1, b - b: 2}", {-1: 2}, np.uint64(2**64 - 1)),
        ("return a | b, frozenset([len(b)])", frozenset([1, 2]), {3}),
        ("return a == b, a + a, a * 2", collections.deque([1, 2]), [1, 2]),
        ("return a == b", *map(collections.OrderedDict, ({1: 1, 2: 2}, {2: 2, 1: 1}))),
        ("for x in a: a.append(x)", collections.deque([1, 2]), 0),
        ("for x in a: a.pop()", collections.deque([1, 2, 3]), 0),
        ("del a[5]", collections.Counter([1, 2]), 0),
        ("c = a * 2\ntry: c[0] = 5; c[b] = 1\nexcept IndexError: c[1] = 2\nreturn c", A, 9),
    ],
)
def test_agrees_to_the_letter(body, a, b):
    function = function_of(body)
    assert repr(outcome(mj.jit(function), (a, b), {})) == repr(outcome(function, (a, b), {}))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("z = enumerate(a); a.clear(); return list(z)", "may change length"),
        ("return list(zip((x for x in a), (x for x in a)))", "one generator at a time"),
        ("return mj.grad(lambda x: sum({x, 2 * x}))(1.0)", "has no derivative"),
        ("return mj.jacobian(lambda x: a.append(1) or x)(np.ones(2))", "changes a container"),
    ],
)
def test_what_would_be_wrong_is_refused(body, message):
    function = function_of(body)
    function.__globals__["mj"] = mj
    with pytest.raises(mj.CompileError, match=message):
        mj.jit(function)([1, 2], 0)


def test_views_in_a_list_are_not_copied():
    x = np.zeros((3, 2))
    mj.jit(function_of("for row in a: row[0] += 1"))([x[:, 0], x[:, 0], x[::-1, 1]], 0)
    assert x.tolist() == [[2, 0], [0, 0], [0, 1]]


def test_a_read_only_array_can_be_put_in_a_list():
    assert mj.jit(function_of("c = []; c.append(a); return c[0][b]"))(read_only(A), 2) == 2


def test_a_global_that_is_also_an_argument():
    shared = [1, 2]

    def change(items):
        items[0] = 50
        return shared[0], shared

    first, same = mj.jit(change)(shared)
    assert first == 50
    assert same is shared


def test_a_function_of_containers_is_saved():
    jitted = mj.jit(function_of("a.append(b); return {x: [x] for x in a}"))
    loaded = mj.load(mj.build({"f": jitted.specialize([1], 2)}))
    for function in (loaded.f, pickle.loads(pickle.dumps(jitted))):
        assert function(items := [3], 4) == {3: [3], 4: [4]}
        assert items == [3, 4]


def test_ten_million_appends():
    def count(n):
        items = []
        for i in range(n):
            items.append(i)
        return sum(items)

    agrees(count, 10)
    assert mj.jit(count)(10**7) == 10**7 * (10**7 - 1) // 2


@pytest.mark.parametrize(
    "search",
    [
        "b in a",
        "a.count(b)",
        "a.index(b)",
        "a.remove(b)",
        "b in (a[0], a[1])",
        "b in (x for x in a)",
        "b in {1: a[1]}.values()",
        "(1, b) in [(1, x) for x in a]",
    ],
)
def test_a_nan_is_not_sought_among_nans(search):
    function = mj.jit(function_of(f"return {search}"))
    with pytest.raises(ValueError, match="cannot look for a NaN"):
        function([1.0, np.nan], np.nan)
    agrees(function, [1.0, 2.0], np.nan)
    agrees(function, [1.0, np.nan], 1.0)


@pytest.mark.parametrize("body", ["a.reverse()", "a.pop(0)", "a.insert(0, 0.5)", "a.sort()"])
def test_numbers_that_only_move_keep_their_types(body):
    function, given = function_of(body), ([7, 2.5, True, 3, 4], 0)
    assert repr(outcome(mj.jit(function), given, {})) == repr(outcome(function, given, {}))


def test_a_store_to_a_yielded_view_reaches_the_argument():
    def rows(a):
        for i in range(len(a)):
            before = a[i, 0]
            yield a[i], before
            yield a[i], a[i, 0]

    def cleared(generate):
        a, seen = np.ones((3, 2)), []
        for row, first in generate(a):
            row -= 1
            seen.append(first)
        return a.tolist(), seen

    assert cleared(mj.jit(rows)) == cleared(rows)


def test_a_yielded_copy_that_the_generator_would_see_again_is_read_only():
    def arrays(a):
        yield a * 2
        own = a + 1
        yield own
        yield own.T
        yield a[1:]

    assert [x.flags.writeable for x in mj.jit(arrays)(read_only(A))] == [True, False, False, False]


def test_a_view_of_a_misaligned_array_is_read_only():
    misaligned = np.zeros(33, np.uint8)[1:].view(float)
    assert not mj.jit(lambda a: a[1:])(misaligned).flags.writeable
    assert not mj.jit(lambda a: a[0][1:])([misaligned]).flags.writeable
    assert misaligned.flags.writeable


@pytest.mark.parametrize(
    "body",
    [
        "t = 0\nfor k, v in d.items(): d['q'] = 100; t += v\nreturn t",
        "v = d.values(); d['p'] = 50; return sum(v), max(v), len(v), 50 in v, sorted(v)",
        "v = d.items(); d['p'] = 50; return list(v), tuple(v), dict(v), [*v]",
        "v = d.values(); d['q'] = 7; x, y = v; return x, y, divmod(*v)",
        "for i, v in enumerate(d.values()): d['q'] = v + i + 1\nreturn d",
        "for k, v in zip(d.keys(), d.values()): d['q'] = v + 1\nreturn d",
        "for (k, _), v in zip(d.items(), d.values()): d['q'] = 9; d[k] = v + 1\nreturn d",
        "e = {'x': b, 'y': a}\nfor k, v in e.items(): e[k] = v * 2\nreturn e, list(e.values())",
        "d['q'] = 4; return {k: v + 1 for k, v in d.items()}",
        "e = {'x': b, 'y': a}; e['y'] = 4; return [v + 1 for v in e.values()], [*e.values()]",
        "d['p'] = 5; return list(reversed(d.values()))",
    ],
)
def test_a_view_of_a_dict_with_fixed_keys_sees_later_changes(body):
    agrees(function_of("d = {'p': a, 'q': 10}\n" + body), 1, A)


class BySecond(typing.NamedTuple):
    first: int
    second: int

    def __lt__(self, other):
        return self.second < other.second


class ByFirst(typing.NamedTuple):
    first: int
    second: int

    def __eq__(self, other):
        return self.first == other[0]

    def __hash__(self):
        return hash(self.first)


def with_named_tuples(body):
    function = function_of("items = [BySecond(i, -i // 2) for i in range(a)]\n" + body)
    function.__globals__.update(BySecond=BySecond, ByFirst=ByFirst)
    return function


@pytest.mark.parametrize(
    "body",
    [
        "return [x.first for x in sorted(items)]",
        "items.sort(reverse=True); return [x.first for x in items]",
        "return sorted(range(a), key=lambda i: items[i])",
        "return len(set(items))",
    ],
)
def test_a_named_tuple_sorts_by_its_own_order(body):
    agrees(with_named_tuples(body), 5, 0)


@pytest.mark.parametrize(
    ("body", "b"),
    [
        ("return len(sorted([(x, 1) for x in items]))", 0),
        ("return len({ByFirst(1, i) for i in range(a)})", 0),
        ("return len({(ByFirst(1, i), 2): i for i in range(a)})", 0),
        ("return (1, a) in b", {ByFirst(1, 2): 3}),
    ],
)
def test_a_named_tuples_own_comparison_is_not_ignored(body, b):
    with pytest.raises(mj.CompileError, match="its own __"):
        mj.jit(with_named_tuples(body))(5, b)


@pytest.mark.parametrize(
    ("body", "source"),
    [
        ("return a.astype('M8[10m]'), a.astype('M8[7h]'), a.astype('M8[7s]')", "M8[15m]"),
        ("return a.astype('M8[2Y]'), a.astype('M8[3D]'), a.astype('M8[W]')", "M8[5M]"),
        ("return a.astype('M8[5M]'), a.astype('M8[3D]')", "M8[W]"),
        ("b[:] = a; return a + b, a < b", "m8[15m]"),
        ("return a.astype('M8'), np.datetime64(a[1]), np.datetime64(a[1], '5h')", "M8[2D]"),
        ("return a.astype('m8'), np.timedelta64(a[1])", "m8[D]"),
        ("return a.astype('M8[ms]'), a.astype('M8[Y]'), a.astype('M8')", "m8[s]"),
        ("return a.astype('m8[h]'), a.astype('m8')", "M8[M]"),
        ("copy = a.copy; a[0] = a[2]; return copy()", "m8[s]"),
    ],
)
def test_times_change_units_as_in_numpy(body, source):
    arguments = np.array([-7, 1, 2, 3, 100, -(2**63)]).view(source), np.zeros(6, "m8[10m]")
    function = function_of(body)
    assert repr(outcome(mj.jit(function), arguments, {})) == repr(outcome(function, arguments, {}))


@pytest.mark.parametrize("body", ["a.astype('m8[as]')", "np.datetime64(a[0])", "np.datetime64(b)"])
def test_a_time_that_numpy_cannot_convert_is_refused(body):
    with pytest.raises(mj.CompileError, match="cannot"):
        mj.jit(function_of(f"return {body}"))(np.ones(2, "m8[D]"), 1)


@pytest.mark.parametrize("maxlen", [0, 2, 3, 7, 20])
@pytest.mark.parametrize("change", ["d *= b", "d *= -b", "d *= 10**15", "d.extend(d)", "d += d"])
def test_a_deque_that_grows_from_itself_keeps_its_maxlen(change, maxlen):
    function = function_of(f"d = e = deque([1, 2, 3], a); {change}; return list(d), list(e)")
    function.__globals__["deque"] = collections.deque
    agrees(function, maxlen, 3)


@pytest.mark.parametrize(
    ("change", "b"),
    [("+=", A), ("*=", A), ("*=", np.int64(2)), ("+=", b"ab")],
)
def test_a_list_is_updated_in_place_unless_numpy_takes_the_operator(change, b):
    body = f"c = old = [int(x) for x in a]; c {change} b; return np.array(c), np.array(old)"
    agrees(function_of(body), A, b)


def test_a_view_of_times_has_its_own_unit():
    assert mj.jit(lambda a: a.view("m8[s]"))(np.ones(2, "m8[D]")).dtype == "m8[s]"


def test_an_items_own_order_is_never_ignored():
    class BySecond(collections.namedtuple("Pair", "first second")):
        def __lt__(self, other):
            return self.second < other.second

    def nested(n):
        return (BySecond(0, n), 1) < (BySecond(1, 0), 1)

    def queued(n):
        queue = [(BySecond(0, n), 1)]
        heapq.heappush(queue, (BySecond(1, 0), 2))
        return queue[0][1]

    for f in (nested, queued, lambda n: min((BySecond(0, n), 1), (BySecond(1, 0), 2))[1]):
        with pytest.raises(mj.CompileError, match="its own order"):
            mj.jit(f)(3)


@pytest.mark.parametrize(
    "body",
    [
        "a[1] += 1",
        "a[1] += 0.5; a[2] = 4; a[0] = 7.0",
        "for k in range(3): a[k] *= 2",
        "a[1] /= 1; a[0] = float(a[0])",
        "a[1], a[2] = a[2], -abs(a[1])",
        "t = 0\nfor k in range(b): t += a[k]\na[2] = t",
        "t = a[1]\nfor k in mj.prange(b): t += k\nreturn t",
        "try: x = a[1]; x += 1; a[9]\nexcept LookupError: a[2] = x",
        "def g(x, n): return g(x + 1, n - 1) if n else x\na[1] = g(a[1], b)",
        "return a[1] // 2, a[1] ** 2, max(a[0], a[2]), round(a[1], 1), f'{a[1]} {a[2]}'",
        "return isinstance(a[1], int), isinstance(a[2], int), [a[k] + 1 for k in range(3)]",
        "return a[1] - 2 in a",
        "a[0] = 2**60 + 1; a[0] += 2",
    ],
)
@pytest.mark.parametrize("numbers", [{0: 7, 1: 3, 2: 0.5}, [7, 3, 0.5]], ids=["dict", "list"])
def test_an_argument_keeps_its_ints_beside_floats(body, numbers):
    function = function_of(body)
    function.__globals__["mj"] = mj
    given = numbers, 2
    assert repr(outcome(mj.jit(function), given, {})) == repr(outcome(function, given, {}))


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("a[2] = 0.5; a[1] += 1", {1: 3, 2: 1}),
        ("a[1] += 1", {1: 2**60 + 1, 2: 0.5, 3: None, 4: True}),
        ("a[1] = a[1][0] + 1, a[2][0] + 1", {1: (1, 2.5), 2: (0.5, 1)}),
        ("a[1][0] += 1", {1: [3, 0.5]}),
        ("a.sort(); a.append(a[-1] + 1)", [3, 0.5, 7, 1.0]),
    ],
)
def test_ints_beside_floats_in_other_places(body, numbers):
    function, given = function_of(body), (numbers, 0)
    assert repr(outcome(mj.jit(function), given, {})) == repr(outcome(function, given, {}))


def test_an_int_beside_floats_is_not_rounded_as_a_key():
    with pytest.raises(OverflowError, match="cannot hold it exactly"):
        mj.jit(function_of("return a[0] in b"))([2**60 + 1, 0.5], {2**60})
