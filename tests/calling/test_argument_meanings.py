"""An argument that means more than its numbers is heeded, or refused with a remedy."""

import array
import collections
import enum
import typing

import numpy as np
import pytest
from helpers import STRIDED_1D, agrees, axpy, function
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import mlirjit as mj


def through_a_module(x):
    y = np.zeros(len(x))
    mj.compile(axpy(STRIDED_1D)).axpy(1.0, x, y)
    return y


DOORS = {
    "module": through_a_module,
    "jit": mj.jit(lambda x: x * 1),
    "tuple": lambda x: mj.jit(lambda pair: pair[1] * 1)((0, x)),
    "formula": lambda x: mj.formula("x * 1")(x=x),
    "memref": lambda x: np.asarray(mj.MemRef(x)),
}
door = pytest.mark.parametrize("door", DOORS.values(), ids=DOORS)


class Degrees(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return ufunc(np.radians(np.asarray(self)))


class Lengths(np.ndarray):
    unit = "m"


class Wrapper:
    def __init__(self, values):
        self.values, self.__array_interface__ = values, values.__array_interface__

    def __len__(self):
        return len(self.values)

    def __array_function__(self, function, types, arguments, keywords):
        return NotImplemented


MEANINGFUL = [
    (np.ma.array([1.0, 2.0], mask=[0, 1]), "lose its mask; pass its .filled"),
    (np.ones(2).view(Degrees), "__array_ufunc__; apply what it stands for"),
    (np.ones(2).view(Lengths), "lose its units; convert it to the unit"),
    (Wrapper(np.ones(2)), "__array_function__"),
]


@door
@pytest.mark.parametrize(("value", "message"), MEANINGFUL)
def test_a_meaning_is_not_dropped(door, value, message):
    door(np.ones(2))
    with pytest.raises(TypeError, match=message):
        door(value)


@pytest.mark.parametrize(("value", "message"), MEANINGFUL[:3])
def test_nor_is_that_of_a_global_or_of_a_lists_item(value, message):
    with pytest.raises(mj.CompileError, match=message.partition(";")[0]):
        mj.jit(lambda: value.sum())()
    with pytest.raises(TypeError, match=message):
        mj.formula("x")(x=[value, value])


def test_scalars():
    class Metres(float):
        unit = "m"

    same = mj.compile(function("%x: f64", "f64", "return %x : f64")).f
    for run in (same, DOORS["jit"], DOORS["formula"]):
        with pytest.raises(TypeError, match="mask"):
            run(np.ma.masked)
        with pytest.raises(TypeError, match="units"):
            run(Metres(2))


def test_an_object_that_converts_to_a_masked_array():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.array([1.0], mask=[1])

    with pytest.raises(TypeError, match="mask"):
        DOORS["formula"](Variable())


@door
def test_plain_subclasses_pass(door, tmp_path):
    class Tagged(np.ndarray):
        def __array_finalize__(self, other):
            self.tag = getattr(other, "tag", None)

    mapped = np.memmap(tmp_path / "x", float, "w+", shape=2)
    mapped[:] = 3
    for value in (mapped, np.full(2, 3.0).view(Tagged)):
        assert door(value).tolist() == mj.jit(lambda: value * 1)().tolist() == [3, 3]  # noqa: B023


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_subclasses_with_operators_of_their_own():
    class Clock(int):
        def __add__(self, other):
            return Clock((int(self) + other) % 12)

    class Interval(tuple):
        def __mul__(self, k):
            return Interval(k * x for x in self)

    class FromOne(np.ndarray):
        def __getitem__(self, i):
            return super().__getitem__(i - 1)

    class Label(float):
        def __repr__(self):
            return "label"

    for value in (Clock(3), Interval((1, 2)), np.ones(2).view(FromOne), np.matrix([[1.0]])):
        for run in (DOORS["jit"], DOORS["tuple"], DOORS["formula"]):
            with pytest.raises(TypeError, match="its own"):
                run(value)
        with pytest.raises(mj.CompileError, match="its own"):
            mj.jit(lambda: value * 1)()  # noqa: B023
    assert DOORS["jit"](Label(2.5)) == 2.5


@door
def test_pint(door):
    with pytest.raises(TypeError, match="units"):
        door(pytest.importorskip("pint").Quantity(np.ones(2), "km"))


def test_pandas():
    pandas, add = pytest.importorskip("pandas"), mj.formula("a + b")
    a, b = pandas.Series([1.0, 2.0], ["p", "q"]), pandas.Series([10, 20], ["p", "q"], "Int64")
    frame = pandas.DataFrame([[1.0, 2.0], [3.0, 4.0]], columns=["p", "q"])
    assert add(a=a, b=b).tolist() == [11, 22]
    assert add(a=frame, b=a).tolist() == (frame + a).values.tolist()
    for other in (a[::-1], a[:1], frame.T):
        with pytest.raises(TypeError, match="labels that differ"):
            add(a=a, b=other)
    for missing in (b.shift(), b.shift().array, b.shift().to_frame()):
        with pytest.raises(TypeError, match=r"missing values.*na_value"):
            add(a=missing, b=1)
    for name in ("jit", "module"):
        with pytest.raises(TypeError, match="lose its labels; align"):
            DOORS[name](a)


def test_xarray():
    xarray, add = pytest.importorskip("xarray"), mj.formula("a + b")
    a = xarray.DataArray(
        np.arange(4.0).reshape(2, 2), {"x": [5, 6]}, ("y", "x"), attrs={"units": "m"}
    )
    assert add(a=a, b=a[0]).tolist() == (a + a[0]).values.tolist()
    for other in (a.T, a[:, 0], a[:, ::-1]):
        with pytest.raises(TypeError, match="labels that differ"):
            add(a=a, b=other)


@door
def test_torch(door):
    torch = pytest.importorskip("torch")
    negated = torch.tensor([1 + 2j, 3 - 4j], dtype=torch.complex128).conj().imag
    assert negated.is_neg()
    assert door(negated).tolist() == [-2, 4]
    weights = torch.ones(2, dtype=torch.float64, requires_grad=True)
    with pytest.raises(TypeError, match=r"lose its gradient.*autograd\.Function"):
        door(weights)
    with torch.no_grad():
        assert door(weights).tolist() == [1, 1]


def bump(x):
    x += 1


def test_memory_that_cannot_be_written():
    class Unversioned:
        def __dlpack__(self, stream=None):
            return np.ones(3).__dlpack__()

    assert DOORS["jit"](Unversioned()).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="read-only"):
        mj.jit(bump)(Unversioned())


def test_a_written_array_that_overlaps_itself():
    memory, jitted = np.zeros(20), mj.jit(bump)
    for view in (sliding_window_view(memory, 3, writeable=True), as_strided(memory, (4,), (0,))):
        assert mj.jit(lambda x: x.sum())(view) == 0
        for run in (jitted, lambda x: mj.jit(lambda: bump(x))()):
            with pytest.raises(ValueError, match="overlaps itself"):
                run(view)
    interleaved = as_strided(memory, (3, 2), (16, 24))
    jitted(interleaved)
    assert memory.sum() == 6


def test_bools_stored_as_any_byte():
    flags, yes = np.array([255, 0, 2, 1], np.uint8).view(bool), np.ones(4, bool)
    agrees(lambda x, y: (x * 1, x.sum(), ~x, x == y, x & y, x[0] + 0, y[x].size), flags, yes)
    assert mj.formula("x * 1 + (x == y)")(x=flags, y=yes).tolist() == [2, 0, 2, 2]
    for kind, read in (("memref", "memref.load"), ("tensor", "tensor.extract")):
        body = f"""%b = {read} %x[%i] : {kind}<?xi1>
            %r = arith.extui %b : i1 to i32
            return %r : i32"""
        f = mj.compile(function(f"%x: {kind}<?xi1>, %i: index", "i32", body)).f
        assert [f(flags, i) for i in range(4)] == [1, 0, 1, 1]


def checksum(data):
    total, (first, second) = 0, data[:2]
    for i, item in enumerate(data):
        total += item * item * i
    while data:
        total += data[-1] * 300
        data = data[1:]
    return total, first * second * 1000, len(data)


def rest(data, i):
    return 0 if i == len(data) else data[i] * 999 + rest(data, i + 1)


@pytest.mark.parametrize(
    "data",
    [
        b"\xf0\xe1\xd2",
        bytearray(b"\xf0\xe1\xd2"),
        memoryview(b"\xf0\xe1\xd2"),
        array.array("h", [30000, -20000, 9]),
        array.array("f", [0.1, 0.2, 0.3]),
    ],
)
def test_items_of_buffers_are_python_numbers(data):
    for f in (
        checksum,
        lambda x: (sum(x), max(x) * 1000, x[1:][0] * 1000),
        lambda x: rest(x, 0) + 0.0,
    ):
        got, expected = mj.jit(f)(data), f(data)
        assert repr(got) == repr(expected)


def test_buffers_are_sequences():
    def change(data):
        part = data[:1]
        part[0] = 1
        data[1] += 2
        return data[0], data[1]

    assert mj.jit(change)(bytearray(b"ab")) == change(bytearray(b"ab"))
    assert mj.jit(change)(memoryview(bytearray(b"ab"))) == (1, 100)
    agrees(lambda x: (np.asarray(x)[0], x + np.ones(2)), bytearray(b"ab"))
    assert mj.vjp(lambda x, data: x * (data[0] + data[1]), 1.0, b"\xff\xff")[0] == 510
    for f in (lambda x: x + x, lambda x: x * 2, lambda x: x == x):
        with pytest.raises(mj.CompileError, match=r"np\.asarray"):
            mj.jit(f)(b"ab")


class Mode(enum.StrEnum):
    UP, DOWN = "up", "down"


class Level(enum.IntEnum):
    LOW, HIGH = 1, 5


class Colour(enum.Enum):
    RED, BLUE = 1.5, 2.5


class Access(enum.Flag):
    READ, WRITE = 1, 2


class Bits(enum.IntFlag):
    A, B, C = 1, 2, 4


@pytest.mark.parametrize("kind", [Mode, Level, Colour, Access, Bits])
def test_enums_keep_their_identity(kind):
    first = next(iter(kind))
    table = {member: i for i, member in enumerate(kind)}
    f = mj.jit(lambda m: (m is first, m == first, m.name, m.value, m, f"{m}{m!r}", table[m]))
    for member in [*kind, *kind]:
        assert repr(f(member)) == repr(f.py_func(member))


def test_flags_and_int_enums_keep_their_operators():
    def count(level, n):
        state = Level.LOW
        for _ in range(n):
            state = level if state == Level.LOW else Level.LOW
        return state * 2 + level

    agrees(count, Level.HIGH, 3)
    assert mj.jit(count).specialize(Level.HIGH, 3)(5, 3) == 15
    for kind in (Access, Bits):
        one = kind(1)
        f = mj.jit(lambda m: (~m, m | one, one in m, bool(m & one), (m & one) is one))  # noqa: B023
        for value in range(4):
            assert repr(f(kind(value))) == repr(f.py_func(kind(value)))


def test_a_member_that_depends_on_the_path():
    def classify(x):
        level, bits = Level.LOW, Bits(0)
        for item in x:
            if item > 0:
                level = Level.HIGH
                bits |= Bits.C
        return level, level is Level.HIGH, level.value, level + 0, bits, ~bits, Bits.C in bits

    for x in (np.ones(2), np.zeros(2)):
        assert repr(mj.jit(classify)(x)) == repr(classify(x))


class Vector(typing.NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, k):
        return Vector(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return (self.x**2 + self.y**2) ** 0.5

    def __eq__(self, other):
        return self.x == other.x

    def __lt__(self, other):
        return abs(self) < abs(other)


def test_a_named_tuples_operators_are_compiled():
    def walk(a, b):
        for _ in range(3):
            a += b * 0.5
        return a

    a, b = Vector(0.5, 0.25), Vector(0.5, 4.0)
    for f in (walk, lambda a, b: (a + b, 2 * a, -b, abs(a), a == b, a < b, sum((a, b), a))):
        assert repr(mj.jit(f)(a, b)) == repr(f(a, b))
    with pytest.raises(mj.CompileError, match="its own __eq__"):
        mj.jit(lambda a, b: (a, 1) == (b, 1))(a, b)


def test_a_named_tuple_that_is_more_than_its_items():
    pair = collections.namedtuple("pair", "x y")

    class Halved(pair):
        def __new__(cls, x, y):
            return super().__new__(cls, x / 2, y / 2)

    class Backwards(pair):
        def __getitem__(self, i):
            return super().__getitem__(1 - i)

    class Hidden(pair):
        x = property(lambda self: 0.0)

    assert mj.jit(lambda p: p)(Halved(1.0, 3.0)) == (0.5, 1.5)
    with pytest.raises(mj.CompileError, match="its own __new__"):
        mj.jit(lambda x: Halved(x, x))(1.0)
    for kind in (Backwards, Hidden):
        with pytest.raises(TypeError, match=r"its own .*pass its items"):
            mj.jit(lambda p: p[0] + p.x)(kind(1.0, 2.0))
