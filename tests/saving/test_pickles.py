"""Modules and Functions in other processes."""

import copy
import ctypes
import math
import multiprocessing
import operator
import pickle
import platform
import subprocess
import sys

import cffi
import joblib
import numpy as np
import pytest
import scipy
from helpers import (
    ROOT,
    SAVED,
    build_library,
    calls,
    check_saved_program,
    function,
    run_python,
    tool,
)
from scipy.special import cython_special

import mlirjit as mj

CALLS_H = calls("h", ["f64"], ["f64"])
COUNTER = 'memref.global "private" @count : memref<i64> = dense<5>\n' + function(
    "%step: i64",
    "i64",
    """%count = memref.get_global @count : memref<i64>
    %before = memref.load %count[] : memref<i64>
    %after = arith.addi %before, %step : i64
    memref.store %after, %count[] : memref<i64>
    return %after : i64""",
)


def saved_program():
    return mj.compile(SAVED / "program.mlir", symbols={"weight": math.cos, "unused": 1234})


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_a_module_travels_whole():
    module = saved_program()
    twin = again(module)
    check_saved_program(twin)
    assert (twin.ir(), twin.target, list(twin.symbols)) == (
        module.ir(),
        "host",
        list(module.symbols),
    )
    check_saved_program(copy.deepcopy(twin), calls_so_far=1)


def test_functions_of_a_dropped_module_still_share_it():
    one, weigh = again(operator.attrgetter("one", "weigh")(saved_program()))
    assert (one(3), weigh(0.0)) == (1, (1, 1))
    assert one._library is weigh._library


def test_a_loaded_module_gains_portable():
    source = function("%x: i32", "i32", "return %x : i32")
    twin = again(mj.load(mj.build(source, targets="host")))
    assert twin.f(3) == 3
    assert twin.f._library.executable.targets == ["host", "portable"]


def test_a_hooked_module():
    source = function("%a: i32, %b: i32", "i32", "%r = arith.addi %a, %b : i32\nreturn %r : i32")
    twin = again(mj.compile(source, transform_llvm=lambda ir: ir.replace("add i32", "mul i32")))
    assert again(twin).f(3, 4) == 12
    with pytest.raises(ValueError, match="hooks are not saved"):
        twin.ir("llvm")


def test_each_load_gives_the_globals_that_were_saved():
    module = mj.compile(COUNTER)
    assert list(module.symbols) == ["f"]
    saved = pickle.dumps(module.f)
    first = pickle.loads(saved)
    assert [first(1), first(1), pickle.loads(saved)(1), first(1)] == [6, 7, 6, 8]
    assert module.f(-5) == 0
    assert (again(module).f(1), pickle.loads(saved)(1)) == (1, 6)
    a, b = again([mj.compile(COUNTER), mj.compile(COUNTER)])
    assert (a.f(1), b.f(1)) == (6, 6)


class Tally:
    count = 0.0

    def __call__(self, step):
        self.count += step
        return self.count


THREAD_LOCAL = """
@count = internal thread_local global i64 5
define i64 @f(i64 %step) {
  %before = load i64, ptr @count
  %after = add i64 %before, %step
  store i64 %after, ptr @count
  ret i64 %after
}"""
EXTERNAL_COUNTER = COUNTER.replace('"private" ', "").replace("= dense<5>", "")


def jitted_caller():
    step = mj.compile(COUNTER).f
    return mj.jit(lambda n: step(n))


HOLDERS_OF_STATE = {
    "array": lambda: mj.compile(EXTERNAL_COUNTER, symbols={"count": np.array(5)}).f,
    "callable": lambda: mj.compile(CALLS_H, symbols={"h": Tally()}).f,
    "callee": lambda: (
        mj.compile(calls("h", ["i64"], ["i64"]), symbols={"h": mj.compile(COUNTER).f}).f
    ),
    "thread-local": lambda: mj.compile(THREAD_LOCAL).f,
    "loaded": lambda: mj.load(mj.build(COUNTER)).f,
    "jitted": jitted_caller,
}


@pytest.mark.parametrize("kind", HOLDERS_OF_STATE)
def test_two_loads_share_no_state(kind):
    saved = pickle.dumps(HOLDERS_OF_STATE[kind]())
    first, second = pickle.loads(saved), pickle.loads(saved)
    assert first(1) == second(1) == first(1) - 1


def test_a_module_with_no_state_is_loaded_once():
    cosine, sine = (mj.compile(CALLS_H, symbols={"h": h}) for h in (math.cos, math.sin))
    assert again(cosine) is again(cosine)
    assert (again(cosine).f(0.0), again(sine).f(0.0)) == (1, 0)


def test_a_gradient_is_copied_with_its_modules_state():
    source = "memref.global @scale : memref<f64> = dense<2.0>\n" + function(
        "%x: f64",
        "f64",
        """%scale = memref.get_global @scale : memref<f64>
        %k = memref.load %scale[] : memref<f64>
        %r = arith.mulf %k, %x : f64
        return %r : f64""",
    )
    module = mj.compile(source)
    for copied in (again, copy.deepcopy):
        twin, slope = copied((module, mj.grad(module.f)))
        twin.symbols["scale"][()] = 3
        assert (slope(1.0), copied(mj.grad(module.f))(1.0)) == (3, 2)


def test_a_changed_symbol_is_not_stale():
    storage = np.array(5)
    module = mj.compile(EXTERNAL_COUNTER, symbols={"count": storage})
    assert again(module).f(0) == 5
    storage[()] = 9
    assert again(module).f(0) == 9


def test_symbols_travel_by_reference(tmp_path):
    library = build_library(tmp_path / "h.so", "double h(double x) { return 3 * x; }")
    ffi = cffi.FFI()
    ffi.cdef("double sinh(double);")
    by_ctypes = ctypes.CDLL("libm.so.6").cos
    by_ctypes.argtypes, by_ctypes.restype = [ctypes.c_double], ctypes.c_double
    capsule = cython_special.__pyx_capi__["cbrt"]
    values = [
        math.atan,
        mj.default_symbols["tanh"],
        by_ctypes,
        ffi.dlopen("libm.so.6").sinh,
        ctypes.CDLL(library).h,
        capsule,
        scipy.LowLevelCallable(capsule),
        mj.compile(CALLS_H, symbols={"h": math.exp}).f,
    ]
    functions = [mj.compile(CALLS_H, symbols={"h": value}).f for value in values]
    functions.append(mj.compile(CALLS_H, shared_libs=[library]).f)
    (tmp_path / "saved").write_bytes(pickle.dumps(functions))
    printed = run_python(f"""
        import pickle
        functions = pickle.load(open({str(tmp_path / "saved")!r}, "rb"))
        print([f(0.5) for f in pickle.loads(pickle.dumps(functions))])""")
    assert printed == f"{[f(0.5) for f in functions]}\n"


def test_a_numba_cfunc_travels_by_name(tmp_path, monkeypatch):
    (tmp_path / "cfuncs.py").write_text("import numba\n@numba.cfunc('f8(f8)')\ndef h(x): return -x")
    monkeypatch.syspath_prepend(tmp_path)
    import cfuncs

    assert again(mj.compile(CALLS_H, symbols={"h": cfuncs.h})).f(2.0) == -2


def test_what_cannot_travel():
    address = mj.default_symbols["cos"].address
    callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(math.cos)
    for value, what in [(address, "a raw address"), (callback, "a CFunctionType with no name")]:
        with pytest.raises(pickle.PicklingError, match=f"symbol 'h' is {what}"):
            pickle.dumps(mj.compile(CALLS_H, symbols={"h": value}).f)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_a_worker_with_another_cpu(monkeypatch):
    # It would make NumPy use instructions that this CPU lacks.
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    script = """if True:
        import pickle, sys
        sys.path.append(sys.argv[1])
        from helpers import check_saved_program
        module = pickle.load(sys.stdin.buffer)
        check_saved_program(module)
        print(module.target)"""
    command = [tool("qemu-x86_64"), "-cpu", "Nehalem", sys.executable, "-c", script, ROOT / "tests"]
    assert subprocess.check_output(command, input=pickle.dumps(saved_program())) == b"portable\n"


def test_multiprocessing():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(mj.compile(COUNTER).f, [1, 2, 1], chunksize=1) == [6, 7, 6]


def test_joblib_with_a_closure():
    scale = 3
    f = mj.compile(CALLS_H, symbols={"h": lambda x: scale * x}).f
    with joblib.Parallel(2) as parallel:
        assert parallel(joblib.delayed(f)(x) for x in range(4)) == [0, 3, 6, 9]
        scale = 4
        assert parallel(joblib.delayed(f)(x) for x in range(4)) == [0, 4, 8, 12]


def test_the_example_on_a_dask_cluster():
    printed = run_python(f"""
        import subprocess, sys
        from dask.distributed import LocalCluster
        example = [sys.executable, {str(ROOT / "examples" / "monte_carlo.py")!r}, "--batches", "8"]
        subprocess.run(example, check=True)
        with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
            subprocess.run([*example, cluster.scheduler_address], check=True)""")
    own, given = printed.splitlines()[::2], printed.splitlines()[1::2]
    assert own == ["8 batches on 2 workers"] * 2 and given[0] == given[1]
    assert float(given[0].split()[1]) == pytest.approx(10.4506, abs=0.05)  # by Black and Scholes


def test_version_1_pickles_load():
    for _ in range(2):
        module, by_name = pickle.loads((SAVED / "version1.pickle").read_bytes())
        check_saved_program(module, calls_so_far=2)
        assert [f(8.0) for f in by_name] == pytest.approx([2, 2, 2, 2])


def test_copies_have_globals_of_their_own():
    module = mj.compile(COUNTER)
    assert [copy.deepcopy(module).f(1), copy.deepcopy(module.f)(1), module.f(1)] == [6, 6, 6]


def test_modules_that_share_a_global_still_do():
    owner = mj.compile(COUNTER.replace('"private" ', ""))
    user = mj.compile(COUNTER.replace("= dense<5>", ""), symbols=owner.symbols)
    owner, user = again((owner, user))
    assert (owner.f(1), user.f(1)) == (6, 7)


def test_a_view_of_a_global_is_still_one():
    owner = mj.compile("memref.global @counts : memref<3xi64> = dense<[1, 2, 3]>")
    user = mj.compile(EXTERNAL_COUNTER, symbols={"count": owner.symbols["counts"][1, ...]})
    for _ in range(2):
        owner, user = again((owner, user))
        user.f(5)
    assert owner.symbols["counts"].tolist() == [1, 12, 3]


def test_llvm_globals_travel_unless_they_hold_an_address():
    module = mj.compile("""
    @count = internal global i24 0
    @place = internal global ptr null
    define i24 @step() {
      %before = load i24, ptr @count
      %after = add i24 %before, 1
      store i24 %after, ptr @count
      ret i24 %after
    }
    define void @point() {
      store ptr @count, ptr @place
      ret void
    }""")
    assert (module.step(), again(module).step()) == (1, 2)
    module.point()
    with pytest.raises(pickle.PicklingError, match="@place holds an address"):
        pickle.dumps(module)


def test_a_private_global_with_no_value_is_bound_or_has_its_own_storage():
    source = COUNTER.replace("= dense<5>", "")
    assert mj.compile(source, symbols={"count": np.array(40)}).f(2) == 42
    module = mj.compile(source)
    assert (module.f(2), again(module).f(1), module.f(5)) == (2, 3, 7)


def _plain(x):
    return x + 1


@mj.overload(_plain)
def _instead(x):
    return 10 * _plain(x)


def test_a_restored_function_finds_the_overload_of_its_helper():
    jitted = mj.jit(lambda x: _plain(x))
    assert pickle.loads(pickle.dumps(jitted))(1) == jitted(1) == 20
