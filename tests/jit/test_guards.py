"""A jitted function notices a change to anything that it was compiled from."""

import builtins
import cmath
import dataclasses
import functools
import gc
import math
import pickle
import types
import weakref

import numpy as np
import pytest
from helpers import agrees, run_python

import mlirjit as mj
from mlirjit._jit import dispatch as _jit


@pytest.fixture
def translations(monkeypatch):
    """A list that grows whenever a function is translated."""
    seen, translate = [], _jit.translate
    monkeypatch.setattr(_jit, "translate", lambda *given: seen.append(0) or translate(*given))
    return seen


def scaled(x, k=2.0, *, shift=1.0):
    return k * x * x + shift * x


def copy_of(function):
    twin = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    twin.__kwdefaults__ = dict(function.__kwdefaults__)
    return twin


def cubed(x, k=2.0, *, shift=1.0):
    return k * x * x * x - shift


def with_one_more(x, j, k, *, shift):
    return j * k * x + shift


EDITS = {
    "code": lambda f: setattr(f, "__code__", cubed.__code__),
    "defaults": lambda f: setattr(f, "__defaults__", (5.0,)),
    "keyword defaults": lambda f: setattr(f, "__kwdefaults__", {"shift": 7.0}),
    "one keyword default": lambda f: f.__kwdefaults__.update(shift=7.0),
    "parameters": lambda f: (
        setattr(f, "__code__", with_one_more.__code__),
        setattr(f, "__defaults__", (3.0, 4.0)),
    ),
}


def as_helper(f):
    return mj.jit(lambda x: f(x))


USES = {
    "itself": mj.jit,
    "helper": as_helper,
    "jitted helper": lambda f: as_helper(mj.jit(f)),
    "partial": lambda f: as_helper(functools.partial(f)),
    "argument": lambda f: functools.partial(mj.jit(lambda g, x: g(x)), f),
    "with a rule": lambda f: as_helper(mj.custom_derivative(f, rule=lambda x: 0.0)),
    "grad": lambda f: functools.partial(lambda g, x: g(x)[0], mj.value_and_grad(f)),
    "grad of jit": lambda f: functools.partial(lambda g, x: g(x)[0], mj.value_and_grad(mj.jit(f))),
    "vjp": lambda f: lambda x: mj.vjp(f, x)[0],
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_function(edit, use):
    f = copy_of(scaled)
    run = USES[use](f)
    assert run(3.0) == f(3.0)
    EDITS[edit](f)
    assert run(3.0) == f(3.0) != scaled(3.0)


def test_a_call_by_position_meets_the_new_parameters():
    def f(x, y):
        return x - y

    jitted = mj.jit(f)
    assert jitted(5, 2) == 3
    f.__code__, f.__defaults__ = (lambda y, x, z: x - y + z).__code__, (10,)
    assert (jitted(5, 2), jitted(x=5, y=2)) == (7, 13)
    f.__code__, f.__defaults__ = (lambda x: x).__code__, None
    assert isinstance(agrees(jitted, 5, 2), TypeError)


def test_methods(translations):
    class Scale:
        def __init__(self, k):
            self.k = k

        def apply(self, x):
            return x * self.k

    model, step = Scale(2.0), Scale(3.0).apply
    f = mj.jit(lambda x: model.apply(x) + step(x))
    assert (f(1.0), f(1.0), len(translations)) == (5, 5, 1)
    step = Scale(4.0).apply
    assert f(1.0) == 6
    Scale.apply = lambda self, x: x - self.k
    assert f(1.0) == 3
    model.apply = abs
    assert f(1.0) == 5


def test_modules_and_builtins(monkeypatch):
    library = math
    f = mj.jit(lambda x: np.sin(x) * math.pi + abs(x) + library.sqrt(x))
    agrees(f, 4.0)
    library = cmath
    agrees(f, 4.0)
    for owner, name, value in [(np, "sin", np.cos), (math, "pi", 3.0), (builtins, "abs", round)]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            got, expected = f(4.25), f.py_func(4.25)
        assert got == pytest.approx(expected)
        agrees(f, 4.25)
    monkeypatch.setitem(globals(), "abs", lambda x: 7.0)
    agrees(f, 4.0)


def test_the_keywords_of_a_partial():
    bound = functools.partial(scaled, k=3.0)
    f, slope = as_helper(bound), mj.grad(bound)
    for change in ({}, {"k": 4.0}, {"shift": 0.0}):
        bound.keywords.update(change)
        assert f(1.0) == bound(1.0)
        assert slope(1.0) == bound(1.0) + bound.keywords["k"]


def test_truth_and_equality_of_objects():
    @dataclasses.dataclass
    class Setting:
        level: int

    options, now, usual = {}, Setting(1), Setting(1)
    f = mj.jit(lambda: (1 if options else 0, bool(options), now == usual, now in (None, usual)))
    agrees(f)
    options["fast"] = True
    agrees(f)
    usual.level = 2
    agrees(f)
    with pytest.raises(mj.CompileError, match="cannot be compared"):
        mj.jit(lambda x: now == x)(1)


@pytest.mark.filterwarnings("ignore:Setting the:DeprecationWarning")
def test_a_global_array_that_changes_in_place():
    table = np.arange(6.0).reshape(2, 3)
    nested = (1, (table,))
    for f in (mj.jit(lambda: table.sum(axis=0)), mj.jit(lambda: nested[1][0].sum(axis=0))):
        for name, value in [("shape", (3, 2)), ("dtype", np.int64), ("shape", (2, 3))]:
            agrees(f)
            setattr(table, name, value)
        agrees(f)
        table.dtype = float


def test_a_rebound_array_is_passed_without_compiling_and_is_not_kept(translations):
    a = b = np.ones(3)
    f = mj.jit(lambda: a.sum() - 2 * b.sum())
    assert f() == -3
    b = np.zeros(3)
    assert f() == 3
    old, a = weakref.ref(a), np.full(3, 2.0)
    assert (f(), len(translations)) == (6, 2)
    gc.collect()
    assert old() is None


class Table:
    def __init__(self):
        self.data, self.k = np.arange(4.0), 1.5

    view = property(lambda self: self.data[:])
    doubled = property(lambda self: self.data * 2)
    pair = property(lambda self: (self.data[:2], [self.k * 2, np.float32(self.k)]))
    part = property(lambda self: types.SimpleNamespace(values=self.data[::2], sizes=range(2)))
    method = property(lambda self: lambda x, by=1: x * self.data[by])


TABLE = Table()


@pytest.mark.parametrize(
    "function",
    [
        lambda: TABLE.view.sum() + TABLE.view[1] + TABLE.doubled[2],
        lambda: TABLE.pair[0].sum() + sum(TABLE.pair[1]),
        lambda: TABLE.part.values.sum() + len(TABLE.part.sizes),
        lambda: TABLE.method(2.0),
    ],
)
def test_a_property_that_makes_its_value_anew(function, translations):
    f = mj.jit(function)
    TABLE.__init__()
    for _ in range(3):
        agrees(f)
        TABLE.data[1] += 1
        agrees(f)
        TABLE.data = TABLE.data * 3
    assert len(translations) == 1
    TABLE.data, TABLE.k = np.arange(9), 4.0
    agrees(f)


def test_a_property_that_never_repeats_is_refused():
    class Clock:
        ticks = iter(range(10**6))
        now = property(lambda self: next(self.ticks))

    clock = Clock()
    with pytest.raises(mj.CompileError, match=r"another value each time(.|\n)*pass it in"):
        mj.jit(lambda: clock.now)()


def test_a_data_frame(translations):
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    f = mj.jit(lambda: frame.values.sum() * frame.shape[0] + frame.a.values[0])
    for value in (5.0, 6.0, 7.0):
        frame.loc[0, "a"] = value
        agrees(f)
    assert len(translations) == 1


def test_a_pullback_keeps_what_a_property_gave():
    table = Table()
    _, pull = mj.vjp(lambda x: x * table.view[2], 1.0)
    table.data[2] = 9
    assert pull(1.0) == (2,)


def defined(path, text, edited=None):
    names = {}
    exec(compile(text, str(path), "exec"), names)
    path.write_text(edited or text)
    return names["f"]


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("def f(x):\n if x > 0:\n  x += 1\n  x *= 9\n return x\n", "  x *=", " x *="),
        ("def f(x):\n for i in range(3):\n  x += 1\n x *= 9\n return x\n", " x *=", "  x *="),
        ("def f(x):\n return x in {1, 2}\n", "2", "3"),
        ("def f(x):\n return (lambda a, b: a - b)(x, 1)\n", "a, b", "b, a"),
        ("def f(x):\n return (lambda a, b: a - b)(a=x, b=1)\n", "a=x, b", "b=x, a"),
    ],
)
def test_an_edit_after_import(tmp_path, text, old, new):
    with pytest.raises(mj.CompileError, match="has changed since it was imported"):
        mj.jit(defined(tmp_path / "user.py", text, text.replace(old, new)))(1)


def test_future_annotations(tmp_path):
    text = (
        "from __future__ import annotations\n"
        "def f(x):\n def square(v: Real) -> Real:\n  return v * v\n return square(x)\n"
    )
    f = mj.jit(defined(tmp_path / "user.py", text))
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(f))))
    assert f(3) == again(3) == again.py_func(3) == 9


def test_autoreload(tmp_path):
    pytest.importorskip("IPython")
    script = f"""
        import os, pathlib
        from IPython.core.interactiveshell import InteractiveShell
        path, shell = pathlib.Path({str(tmp_path / "model.py")!r}), InteractiveShell.instance()
        text = '''import mlirjit as mj

        def helper(x):
            if x > 0: return (x
                + 1)
            return x

        @mj.jit
        def f(x, k=2.0):
            return k * helper(x)
        '''
        def run(cell):
            shell.run_cell(cell, store_history=True).raise_error()
        path.write_text(text)
        run(f"import sys; sys.path.append({{str(path.parent)!r}})")
        run("%load_ext autoreload\\n%autoreload 2")
        run("import mlirjit as mj; from model import f; slope = mj.grad(f)")
        run("outer = mj.jit(lambda x: f(x))")
        edits = [("", ""), ("+ 1", "+ 2"), ("k=2.0", "k=3.0"), ("k * h", "x * k * h")]
        for i, edit in enumerate([*edits, ("@mj.jit", "")]):
            path.write_text(text := text.replace(*edit))
            os.utime(path, (2e9 + 9 * i,) * 2)
            run("print(f(1.0), outer(1.0), slope(1.0), end=';')")
    """
    printed = run_python(script, IPYTHONDIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert printed == "4.0 4.0 2.0;6.0 6.0 2.0;9.0 9.0 3.0;9.0 9.0 12.0;9.0 9.0 12.0;"
