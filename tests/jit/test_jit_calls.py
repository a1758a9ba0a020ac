"""Around a jitted function: dispatch, globals, errors, source, the cache, pickles and Modules."""

import copy
import importlib
import inspect
import os
import pickle
import sys
import types

import numpy as np
import pytest
from helpers import SAVED, STRIDED_1D, agrees, axpy, calls, function, random, run_python

import mlirjit as mj


@mj.jit
def blend(x, /, y=2.0, *rest, weight=0.5, mode="mean"):
    """Between two things."""
    if y is None:
        return x
    return weight * x + (1 - weight) * y + sum(rest) if mode == "mean" else x * y


def test_arguments_bind_as_in_python():
    x = random(3)
    for arguments, keywords in [
        ((x,), {}),
        ((1, x), {}),
        ((x,), {"weight": 1, "y": np.int8(3)}),
        ((x, None), {}),
        ((2j, True, 1, 2), {}),
        ((x,), {"".join(["mo", "de"]): "".join(["ti", "mes"])}),
        ((), {}),
        ((), {"x": 1}),
        ((1, 2), {"y": 3}),
        ((1,), {"wait": 3}),
    ]:
        for _ in range(2):
            agrees(blend, *arguments, **keywords)
    assert (blend.__name__, blend.__doc__) == ("blend", "Between two things.")
    assert inspect.signature(blend) == inspect.signature(blend.py_func)


def scaled(x, scale=1.0, shift=0.0):
    return x * scale + shift


def test_other_keywords():
    @mj.jit
    def forwarding(x, /, *rest, power=1, **others):
        return scaled(x, *rest, **others) ** power, len(others)

    @mj.jit
    def storing(x, **named):
        named["to"][:] = x * named.get("not a name", 1) + named.get("x2", 0)

    x = np.arange(3.0)
    for keywords in [{}, {"scale": 2.0}, {"shift": 2.0}, {"shift": x, "power": 2, "scale": 3}] * 2:
        agrees(forwarding, x, **keywords)
    agrees(forwarding, x, 4.0, shift=1.0)
    agrees(storing, x, to=np.zeros(3), **{"not a name": 2})
    storing(x[::-1], to=x, x2=1)
    assert x.tolist() == [3.0, 2.0, 1.0]
    with pytest.raises(mj.CompileError, match="slope"):
        forwarding(x, slope=2.0)
    assert mj.grad(lambda x, **others: scaled(x, **others) ** 2)(2.0, scale=3.0) == 36.0
    assert forwarding.specialize(2.0, shift=1.0)(5.0, 1, 3.0)[0] == 8.0


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "q", "f2", "f4", "f8", "c8", "c16"])
def test_numpy_scalars_come_back_as_they_went(dtype):
    value, same = np.array(-3).astype(dtype)[()], mj.jit(lambda x: x)
    for _ in range(2):
        assert (same(value), same(value).dtype) == (value, value.dtype)


def test_an_array_of_no_dimensions():
    agrees(lambda x: (x + x, x[()], x[...], x.shape, float(x)), np.array(2.5))


def test_it_compiles_once_for_each_type_and_layout():
    texts = []
    double = mj.jit(lambda x: x * 2, transform_mlir=lambda text: texts.append(text) or text)
    for x in (np.ones((9, 9)), np.ones((20, 7)), np.ones((0, 5)), memoryview(np.ones((5, 5)))):
        np.testing.assert_array_equal(double(x), 2 * np.asarray(x))
    assert len(texts) == 1
    double(np.ones((9, 9)).T), double(np.ones((9, 9), int)), double(np.ones((9, 9)))
    assert len(texts) == 3


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "got object"),
        (np.array(["a"]), "dtype, got <U1"),
        (np.ma.array([1.0]), "operators of its own"),
        (np.ones(2, ">f8"), "newbyteorder"),
    ],
)
def test_a_wrong_argument_is_named(value, message):
    with pytest.raises(TypeError, match=f"argument `y`: .*{message}"):
        blend(1.0, value)


def test_globals_and_closures_are_followed(monkeypatch):
    settings, table, weights = types.SimpleNamespace(gain=2), np.arange(3.0), [1, 2]

    def helper(x):
        return x + 1

    @mj.jit
    def f(x):
        table[0] += 1
        return helper(x) * SCALE * settings.gain + table.sum() + sum(weights) + NAMED["k"]

    def check():
        before = table.copy()
        got = f(1.0)
        table[:] = before
        assert got == f.py_func(1.0)

    check()
    monkeypatch.setitem(globals(), "SCALE", 0.5), check()
    monkeypatch.setitem(NAMED, "k", 9), check()
    settings.gain, table[1] = 3.5, 7
    check(), weights.append(4), check()
    table, helper = np.ones((2, 2))[0], abs  # noqa: F811
    check()


SCALE, NAMED = 3, {"k": 1}


def with_a_context(x):
    with np.printoptions():
        return x


def with_two_types(x):
    y = 0
    if x[0, 0] > 0:
        y = y + x[0]
    return y


def with_a_carried_value(x):
    last = 0.0
    for i in mj.prange(len(x)):
        x[i], last = last, x[i, 0]


def with_two_results(x):
    if x[0, 0] > 0:
        return x
    return 1, 2


async def with_a_coroutine(x):
    return x


@pytest.mark.parametrize(
    ("function", "marked", "message", "hint"),
    [
        (with_a_context, "with", "`with np.printoptions..` cannot", "round the call"),
        (with_two_types, "if x", "`y` is a 1-d array.* and a Python int", "np.zeros"),
        (with_a_carried_value, "for i", "`last` carries", "use range"),
        (with_two_results, "if x", "what it returns is a tuple", "one type"),
        (with_a_coroutine, "async", "coroutine", "plain function"),
        (lambda x: np.savetxt("x", x), "np.savetxt", r"np.savetxt\(\) cannot", "call it outside"),
        (lambda x: np.random.bytes(3), "np.random", "cannot be compiled", "draw those numbers"),
        (lambda x: np.zeroes(3), "np.zeroes", "no attribute 'zeroes'", "did you mean zeros"),
        (lambda x: x.summ(), "x.summ", "cannot be compiled", "did you mean sum"),
        (lambda x: SCALES, "SCALES", "not defined", "did you mean SCALE"),  # noqa: F821
        (lambda x: x[len(x) / 2], "x[len", "must be an integer", "use //"),
        (lambda x: x.sum(mask=x > 0), "x.sum", "keyword argument 'mask'", "it takes: a, axis"),
        (lambda x: x.sum(keepdims=len(x)), "x.sum", "must be known", "global constant"),
        (lambda x: np.add(x, 1j, out=x), "np.add", "result of complex128", "astype"),
        (lambda x: 1 + with_a_context(x), "with", "cannot be compiled", "note: called from here"),
    ],
)
def test_what_cannot_be_compiled_is_shown(function, marked, message, hint):
    with pytest.raises(mj.CompileError, match=message) as caught:
        mj.jit(function)(np.ones((2, 2)))
    error = caught.value
    assert error.file == __file__
    assert error.source_line[error.column - 1 :].startswith(marked)
    assert hint in str(error)


def test_a_function_with_no_source():
    names = {}
    exec("def f(x): return x", names)
    names["f"].__code__ = names["f"].__code__.replace(
        co_filename="<lost>", co_consts=(1,), co_varnames=("y",)
    )
    with pytest.raises(mj.CompileError, match=r"source of f\(\) cannot be found(.|\n)*notebook"):
        mj.jit(names["f"])(1)
    assert run_python("import mlirjit as mj\nprint(mj.jit(lambda x: x + 1)(2))") == "3\n"


def test_ipython(tmp_path):
    script = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell()
        for cell in ["import mlirjit as mj, numpy as np", "def g(x): return x + 1",
                     "%pwd\\n@mj.jit\\ndef f(x):\\n    return np.sum(g(x))", "print(f(np.ones(2)))",
                     "def g(x): return x + 2", "print(f(np.ones(2)))"]:
            shell.run_cell(cell, store_history=True).raise_error()
    """
    assert run_python(script, IPYTHONDIR=str(tmp_path)).split() == ["4.0", "6.0"]


def test_a_timed_cell_and_its_traceback(tmp_path):
    script = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance(colors="nocolor")
        for cell in ["import mlirjit as mj",
                     "%%time\\n@mj.jit\\ndef f(x):\\n    if x: raise KeyError(x)",
                     "f(7)", "print(f.ir('llvm'))"]:
            shell.run_cell(cell, store_history=True)
    """
    printed = run_python(script, IPYTHONDIR=str(tmp_path))
    assert "if x: raise KeyError(x)" in printed
    assert "define " in printed
    assert "Could not get source" not in printed


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "parts.py").write_text("GAIN = 2\ndef helper(x):\n    return x + GAIN\n")
    (tmp_path / "whole.py").write_text(
        "import mlirjit as mj, parts\n@mj.jit\ndef f(x):\n    return parts.helper(x) * 10\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("parts", "whole"):
        sys.modules.pop(name, None)


def test_the_cache_notices_a_helper_and_a_global(project):
    def run(before="pass"):
        script = f"import sys; sys.path.append({str(project)!r}); "
        script += f"import whole, parts; {before}; print(whole.f(1))"
        printed = run_python(
            script, MLIRJIT_CACHE_DIR=str(project / "cache"), PYTHONDONTWRITEBYTECODE="1"
        )
        return int(printed), len(os.listdir(project / "cache"))

    assert [run(), run(), run("parts.GAIN = 5")] == [(30, 1), (30, 1), (60, 2)]
    (project / "parts.py").write_text("GAIN = 2\ndef helper(x):\n    return x - GAIN\n")
    assert run() == (-10, 3)


def test_a_file_that_is_edited_after_its_import(project):
    whole = importlib.import_module("whole")
    (project / "whole.py").write_text("# The function has gone.\n")
    assert whole.f(1) == 30
    del sys.modules["parts"]
    parts = importlib.import_module("parts")
    (project / "parts.py").write_text("GAIN = 2\ndef helper(x):\n    return x - GAIN  # new\n")
    with pytest.raises(mj.CompileError, match="has changed since it was imported"):
        mj.jit(lambda x: parts.helper(x))(1)
    assert mj.jit(importlib.reload(parts).helper)(1) == -1


def make_polynomial():
    coefficients, square = np.array([1.0, 2, 3]), lambda x: x * x

    @mj.jit(fastmath=True)
    def polynomial(x, degree=2, *, finish=square):
        if degree < 0:
            return 0 * x
        return (
            finish(x) * SCALE
            + coefficients[degree]
            + np.sum(polynomial(x, degree - 1, finish=finish))
        )

    return polynomial


def test_a_pickle_carries_its_source_and_helpers(tmp_path):
    polynomial = make_polynomial()
    (tmp_path / "f").write_bytes(pickle.dumps(polynomial))
    script = f"""
        import pickle
        f = pickle.loads(pickle.dumps(pickle.load(open({str(tmp_path / "f")!r}, "rb"))))
        print(f(2.0), f.py_func(2.0))
    """
    assert run_python(script).split() == ["42.0", "42.0"]
    assert copy.deepcopy(polynomial)(2.0) == 42


def test_a_saved_pickle_still_opens():
    assert pickle.loads((SAVED / "jitted1.pickle").read_bytes())(2.0) == 42


def test_build_keeps_types_messages_and_exceptions(tmp_path):
    table = np.array([1, 2, 250], np.uint8)

    @mj.jit
    def f(x, pair, flag=True):
        print("got", x > 0)
        if pair[0] < 0:
            raise KeyError(f"{pair[0]} is negative")
        return table + table, (x.sum(), pair[1]), None if flag else x > 0

    function = f.specialize(np.ones(2, np.float32), (1, 2.0))
    assert isinstance(function, mj.Function)
    mj.build({"f": function, "price": mj.formula("a + 1").specialize(a=np.ones(2))}).save(
        tmp_path / "f.mjx"
    )
    script = f"""
        import mlirjit as mj, numpy as np
        for target in ("host", "portable"):
            f = mj.load({str(tmp_path / "f.mjx")!r}, target=target).f
            print(f(np.ones(1, np.float32), 1, 2.0, True))
            try:
                f(np.zeros(2, np.float32), -1, 2.0, False)
            except KeyError as error:
                print(error)
    """
    assert run_python(script).splitlines() == 2 * [
        "got [ True]",
        "(array([  2,   4, 244], dtype=uint8), (np.float32(1.0), 2.0), None)",
        "got [False False]",
        "'-1 is negative'",
    ]


def test_build_takes_a_function_that_has_one_set_of_types():
    double = mj.jit(lambda x: 2 * x)
    with pytest.raises(TypeError, match="specialize"):
        mj.build({"double": double})
    double(1.5)
    assert mj.load(mj.build({"double": double})).double(4.0) == 8


@pytest.mark.parametrize("memref", ["memref<?xf64>", STRIDED_1D])
def test_calling_a_modules_function(memref):
    module = mj.compile(axpy(memref))

    def f(x, y):
        for row in y:
            module.axpy(2, x + 1, row)
        return y.sum()

    agrees(f, random(4), random((3, 4)))
    saved = mj.load(mj.build({"f": mj.jit(f).specialize(random(4), random((3, 4)))}))
    assert saved.f(np.ones(2), np.zeros((2, 2))) == 16


def test_calling_functions_of_tensors_and_other_integers():
    module = mj.compile("""
    func.func @f(%x: tensor<?x2xf32>, %m: memref<?xi1>, %i: index)
        -> (tensor<?x2xf32>, i1, index) {
      %y = arith.addf %x, %x : tensor<?x2xf32>
      %b = memref.load %m[%i] : memref<?xi1>
      return %y, %b, %i : tensor<?x2xf32>, i1, index
    }""")
    jitted = mj.jit(lambda x, i: module["f"](x.T, x[0] > 0, i))
    agrees(jitted, random((2, 5), np.float32), 3)
    assert isinstance(agrees(jitted, random((2, 5), np.float32), 5), IndexError)
    assert isinstance(agrees(jitted, random((3, 5), np.float32), 1), ValueError)
    with pytest.raises(
        mj.CompileError, match=r"expected tensor<\?x2xf32>, got a 2-d array of float64"
    ):
        jitted(random((2, 5)), 1)


def test_a_module_keeps_its_state_and_its_symbols():
    counter = mj.compile(
        "memref.global @n : memref<i64> = dense<0>\n"
        + function(
            "",
            "i64",
            """
        %n = memref.get_global @n : memref<i64>
        %old = memref.load %n[] : memref<i64>
        %one = arith.constant 1 : i64
        %new = arith.addi %old, %one : i64
        memref.store %new, %n[] : memref<i64>
        return %new : i64""",
        )
    )
    bound = mj.compile(calls("h", ["f64"], ["f64"]), symbols={"h": lambda x: x + 0.5}).f
    jitted = mj.jit(lambda: bound(counter.f() + counter.f()))
    assert (jitted(), counter.f(), pickle.loads(pickle.dumps(mj.jit(lambda: counter.f())))()) == (
        3.5,
        3,
        4,
    )


def test_a_long_loop_heeds_ctrl_c():
    script = """
        import signal, mlirjit as mj
        def spin(n):
            while n:
                n = n % 1000 + 1
            return n
        spin = mj.jit(spin)
        spin(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            spin(1)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(script) == "stopped\n"


@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a.T, lambda a: a[::2], lambda a: a[:, ::-2], lambda a: a[:1]]
)
def test_arrays_that_are_not_aligned(view):
    def weighted(a):
        return (a * np.arange(a.shape[1])).sum(axis=1)

    def clear(a):
        a[...] = 0

    shifted = np.frombuffer(bytearray(8 * 12 + 1), offset=1).reshape(3, 4)
    packed = np.zeros((3, 4), [("flag", "i1"), ("x", "f8")])["x"]
    for array in (shifted, packed):
        array[...] = random((3, 4))
        np.testing.assert_allclose(mj.jit(weighted)(view(array)), weighted(view(array)))
        with pytest.raises(ValueError, match="aligned"):
            mj.jit(clear)(view(array))


def test_a_pickle_imports_the_submodules_that_it_reads(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/part.py").write_text("def twice(x): return 2 * x")
    (tmp_path / "user.py").write_text("import package.part\ndef f(x): return package.part.twice(x)")
    start = f"import os, pickle, sys; os.chdir({str(tmp_path)!r}); sys.path.append(os.getcwd()); "
    run_python(start + "import mlirjit, user; pickle.dump(mlirjit.jit(user.f), open('f', 'wb'))")
    assert run_python(start + "print(pickle.load(open('f', 'rb'))(4))").strip() == "8"


def test_jit_gives_a_derivative_its_options(capsys):
    slope = mj.jit(mj.grad(lambda x: x * x), trace="time", opt_level=1)
    assert slope(3.0) == 6
    assert "define-derivatives" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(slope))._options.opt_level == 1


def test_an_error_is_not_buried_in_our_frames():
    with pytest.raises(mj.CompileError) as error:
        mj.jit(lambda x: np.array2string(x))(np.ones(2))
    assert len(error.traceback) < 8
