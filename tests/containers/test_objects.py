"""Objects, enums, records and times, and what containers do to memory and to their callers."""

import copy
import dataclasses
import enum
import types

import numpy as np
import pytest
from helpers import agrees, run_python

import mlirjit as mj

X = np.array([3.0, -1.0, 4.0])
BODY = np.dtype([("id", "i4"), ("mass", "f8"), ("at", "f8", 3)])
DAYS = np.array(["2020-01-01", "2020-03-05", "NaT", "2021-01-01"], "M8[D]")
LOG = []


@dataclasses.dataclass(frozen=True)
class Vector:
    x: float
    y: float = 1.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    @property
    def norm(self):
        return (self.x**2 + self.y**2) ** 0.5


@dataclasses.dataclass
class Account:
    balance: float
    history: list = dataclasses.field(default_factory=list)

    @mj.jit
    def pay(self, amount):
        self.history.append(amount)
        if amount > self.balance:
            raise ValueError("too much")
        self.balance -= amount
        return self.balance


class Node:
    def __init__(self, value, after=None):
        self.value, self.after = value, after


class Counted(Node):
    def __init__(self, value):
        super().__init__(value)
        self.count = 0


class Side(enum.Enum):
    LEFT = "l"
    RIGHT = "r"


def test_objects_are_made_and_returned():
    def total(start, n):
        for i in range(n):
            start = start + Vector(float(i))
        return start, start.norm, start == Vector(0.0), dataclasses.replace(start, y=0.0)

    assert mj.jit(total)(Vector(1.0, 2.0), 4) == total(Vector(1.0, 2.0), 4)


def test_a_jitted_method_changes_its_object_even_when_it_raises():
    account = Account(10.0)
    assert account.pay(4.0) == 6.0
    with pytest.raises(ValueError, match="too much"):
        account.pay(7.0)
    assert account == Account(6.0, [4.0, 7.0])


def test_objects_in_a_list_keep_their_identity():
    def pay_all(accounts):
        for account in accounts:
            account.pay(1.0)
        return max(accounts, key=lambda account: account.balance)

    first, second = Account(5.0), Account(9.0)
    assert mj.jit(pay_all)([first, second, first]) is second
    assert (first, second) == (Account(3.0, [1.0, 1.0]), Account(8.0, [1.0]))


def test_linked_objects():
    def chain(n):
        head, counted = None, Counted(2)
        for i in range(n):
            head = Node(i, head)
        while head is not None:
            counted.count += head.value
            head = head.after
        return counted.count

    agrees(chain, 100_000)


def test_one_list_given_twice():
    def both(a, b):
        a.append(1)
        return len(b)

    jitted, items = mj.jit(both), [0]
    assert (jitted([0], [0]), jitted(items, items), items) == (1, 2, [0, 1])


def test_a_global_list_and_a_global_object_change():
    state = types.SimpleNamespace(calls=0)

    @mj.jit
    def note(x):
        LOG.append(x)
        state.calls += 1
        return len(LOG)

    assert ([note(1.0), note(2.0), note(3.0)], LOG, state.calls) == ([1, 2, 3], [1.0, 2.0, 3.0], 3)


def test_members_of_an_enum_vary():
    def walk(n):
        side, seen = Side.LEFT, []
        for _ in range(n):
            side = Side.RIGHT if side is Side.LEFT else Side.LEFT
            seen.append(side)
        return seen, side.value, side == Side.LEFT

    assert mj.jit(walk)(3) == walk(3)


@pytest.mark.parametrize("align", [False, True])
def test_records(align):
    def move(bodies):
        for body in bodies:
            body["at"][1] += body["mass"]
            body["id"] = body["id"] + 1
        bodies[0] = bodies[2]
        made = np.zeros(2, bodies.dtype)
        made["mass"] = bodies["mass"][:2]
        return made, bodies["at"].sum(), len(bodies)

    bodies = np.array([(i, i / 2, X * i) for i in range(3)], np.dtype(BODY.descr, align=align))
    expected = move(same := copy.deepcopy(bodies))
    np.testing.assert_equal((mj.jit(move)(bodies), bodies), (expected, same))


@pytest.mark.parametrize(
    "function",
    [
        lambda d: d[1:] - d[:-1],
        lambda d: (d.astype("M8[M]"), (d - np.timedelta64(50_000, "D")).astype("M8[Y]") + (d - d)),
        lambda d: (d + np.timedelta64(36, "h"), d > d[0], d != d[2], np.isnat(d)),
        lambda d: (d[1] - d[0]) / np.timedelta64(1, "W"),
        lambda d: ((d[0] - d) // 7, (d - d[0]) * 1.5, d.astype(np.int64), d[:2].max()),
        lambda d: [day for day in d if day >= np.datetime64("2020-02-01")],
    ],
)
def test_times(function):
    assert repr(mj.jit(function)(DAYS)) == repr(function(DAYS))


def test_many_strings_share_one_version():
    count = mj.jit(lambda text: sum(c == "a" for c in text))
    assert [count("ab" * n) for n in range(20)] == list(range(20))
    assert len(count._entries) < 8


def test_strings_that_are_made_in_a_loop():
    def table(text, x, small):
        rows, total = [], 0.0
        for i, line in enumerate(text.split("\n")):
            name, _, number = line.partition("=")
            name = name.strip(" \t").lower()[-i:]
            total += float(number) * name.count("é")
            rows.append(f"{name}{small + i:>4} {x[i % 3]!r} {i % 2 == 0} {total:.2f} {1j * i}{i}")
        return "|".join(rows), total

    text = "\n".join(f" CAFÉ {i}\t= {i / 8}" for i in range(20_000))
    agrees(table, text, X.astype(np.float32), np.int32(-5))


def test_items_of_two_types_are_refused_with_both_lines():
    def mixed(x):
        items = []
        items.append(x)
        items.append(x[0])
        return len(items)

    line = mixed.__code__.co_firstlineno
    with pytest.raises(mj.CompileError, match=rf"(?s):{line + 3}:.*cannot hold both.*:{line + 2}"):
        mj.jit(mixed)(X)


def test_what_is_dropped_is_freed():
    grown = run_python("""
        import resource, numpy as np, mlirjit as mj

        @mj.jit
        def churn(n, fails):
            total, kept = 0, {}
            for i in range(n):
                rows = [np.zeros(50 + i % 3) for _ in range(i % 5 + 1)]
                kept[i % 10] = rows
                total += len(rows)
            if fails:
                big = [0.0] * 1_000_000
                return int(big[total])
            return total

        def peak():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        churn(10, False)
        before = peak()
        assert churn(1_000_000, False) == 3_000_000
        for _ in range(20):
            try:
                churn(400_000 if _ == 0 else 0, True), churn(0, True)
            except IndexError:
                pass
        print((peak() - before) // 1024)
    """)
    assert int(grown) < 60


def test_gradients_pass_through_lists_and_fields():
    def loss(x, n):
        states, scales, account = [x], {}, Account(x[0])
        for i in range(n):
            states.append(np.sin(states[-1]) * x[1])
            scales[i % 2] = states[i][0] ** 2
            account.pay(-scales[0])
        moved = Vector(x[2]) + Vector(account.balance, sum(account.history))
        return sum(state.sum() for state in states) + moved.norm * scales[1]

    steps = np.eye(3) * 1e-6
    expected = [(loss(X + step, 4) - loss(X - step, 4)) / 2e-6 for step in steps]
    np.testing.assert_allclose(mj.grad(loss)(X, 4), expected, rtol=1e-6)
    np.testing.assert_allclose(mj.jvp(loss, (X, 4), (steps[1], None))[1], expected[1] * 1e-6, 1e-6)


def test_python_consumes_a_generator_as_it_goes():
    @mj.jit
    def powers(x, taken):
        while True:
            taken[0] += 1
            yield x, taken[0]
            x = x * 2
            if taken[0] > 3:
                raise ValueError("enough")

    items = powers(X, taken := np.zeros(1, int))
    np.testing.assert_equal([next(items), next(items)], [(X, 1), (2 * X, 2)])
    items.close()
    assert taken[0] == 2
    with pytest.raises(ValueError, match="enough"):
        list(powers(X, taken))
    with pytest.raises(mj.CompileError, match="cannot use a container"):
        next(powers(X, [0]))
    assert mj.jit(lambda x: next(powers(x, [7]))[1])(X) == 8


def test_a_store_to_returned_records_is_not_lost():
    bodies = np.zeros(4, BODY)
    some, made = mj.jit(lambda b: (b[1:], np.zeros(2, b.dtype)))(bodies)
    assert (some.flags.writeable, made.flags.writeable) == (False, True)
