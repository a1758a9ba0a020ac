import ctypes
import gc
import math
import sys
import threading
import weakref

import cffi
import numba
import numpy as np
import pytest
import scipy
import scipy.integrate
from helpers import STRIDED_1D, axpy, calls, function, identity, random, read_only

import mlirjit as mj

C_INTERFACE = "attributes {llvm.emit_c_interface}"
UNARY = calls("h", ["f64"], ["f64"])
libm = ctypes.CDLL("libm.so.6")


def ctypes_cos():
    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("cos", libm))


def cffi_cos():
    ffi = cffi.FFI()
    ffi.cdef("double cos(double);")
    return ffi.dlopen("libm.so.6").cos


def mlirjit_cos():
    return mj.compile(function("%x: f64", "f64", "%r = math.cos %x : f64\nreturn %r : f64")).f


SIGNED = {
    "ctypes": ctypes_cos,
    "ctypes callback": lambda: ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(math.cos),
    "cffi": cffi_cos,
    "capsule": lambda: tuple.__getitem__(scipy.LowLevelCallable(ctypes_cos()), 0),
    "LowLevelCallable": lambda: scipy.LowLevelCallable(ctypes_cos()),
    "cfunc": lambda: numba.cfunc("float64(float64)")(lambda x: math.cos(x)),
    "Function": mlirjit_cos,
    "Function.ctypes": lambda: mlirjit_cos().ctypes,
    "default": lambda: mj.default_symbols["cos"],
}
UNSIGNED = {
    "address": lambda: ctypes.cast(libm.cos, ctypes.c_void_p).value,
    "bare ctypes": lambda: libm.cos,
    "builtin": lambda: math.cos,
    "ufunc": lambda: np.cos,
}


@pytest.mark.parametrize("kind", SIGNED | UNSIGNED)
def test_each_kind_of_function(kind):
    table = mj.SymbolTable({"h": (SIGNED | UNSIGNED)[kind]()})
    f = mj.compile(UNARY, symbols=table).f
    del table["h"]
    gc.collect()
    assert f(0.5) == math.cos(0.5)


@pytest.mark.parametrize("kind", SIGNED)
def test_a_signature_is_checked(kind):
    with pytest.raises(mj.LinkError, match=r"@h is declared as \(f32\) -> f32.*but is"):
        mj.compile(calls("h", ["f32"], ["f32"]), symbols={"h": SIGNED[kind]()})


def test_scipys_blas_and_special_functions():
    from scipy.linalg import cython_blas
    from scipy.special import cython_special

    gammaln = mj.compile(UNARY, symbols={"h": cython_special.__pyx_capi__["gammaln"]}).f
    assert gammaln(4.5) == pytest.approx(math.lgamma(4.5))
    ddot = mj.compile(calls("ddot", ["!llvm.ptr"] * 5, ["f64"]), symbols=cython_blas.__pyx_capi__).f
    x, n, one = random(9), np.array(9, np.int32), np.array(1, np.int32)
    assert ddot(n, x, one, x, one) == pytest.approx(x @ x)
    with pytest.raises(mj.LinkError, match="but is double"):
        mj.compile(calls("ddot", ["!llvm.ptr"] * 5, ["f32"]), symbols=cython_blas.__pyx_capi__)


def test_a_low_level_callable_gets_its_user_data():
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_void_p)
    scale = prototype(lambda x, data: x * ctypes.c_double.from_address(data).value)
    factor = ctypes.c_double(3)
    callable_ = scipy.LowLevelCallable(scale, ctypes.cast(ctypes.pointer(factor), ctypes.c_void_p))
    assert mj.compile(UNARY, symbols={"h": callable_}).f(2.0) == 6


@pytest.mark.parametrize("attributes", ["", C_INTERFACE])
def test_python_callable_with_every_kind_of_value(either_compile, attributes):
    types = ["i1", "i8", "ui16", "index", "f16", "f32", "complex<f32>", "complex<f64>"]
    types += ["memref<?x2xi32>", "memref<*xf64>", "memref<f32>", "tensor<?xi64>"]
    scalars = (True, -3, 65535, 2**40, 0.5, 1.5, 1 + 2j, 3 - 4j)
    arrays = (random((3, 2), np.int32), random((2, 3)).T, np.array(2, np.float32), np.arange(4))
    seen = []

    def echo(*arguments):
        seen.extend(arguments[:8])
        return arguments

    results = either_compile(calls("h", types, types, attributes), symbols={"h": echo}).f(
        *scalars, *arrays
    )
    assert tuple(seen) == results[:8] == scalars
    for result, array in zip(results[8:], arrays, strict=True):
        np.testing.assert_array_equal(result, array, strict=True)


def test_a_callable_sees_the_callers_memory():
    views, x = [], np.zeros(6)

    def fill(view):
        view[:] = [1, 2, 3]
        views.append(view)

    mj.compile(calls("h", [STRIDED_1D], []), symbols={"h": fill}).f(x[::-2])
    assert x.tolist() == [0, 3, 0, 2, 0, 1]
    assert np.shares_memory(views[0], x)


def test_a_view_that_outlives_a_temporary_becomes_a_copy():
    body = """%m = memref.alloc() : memref<9xf64>
              linalg.fill ins(%x : f64) outs(%m : memref<9xf64>)
              call @keep(%m) : (memref<9xf64>) -> ()
              return"""
    kept = []
    source = "func.func private @keep(memref<9xf64>)\n" + function("%x: f64", "", body)
    f = mj.compile(source, symbols={"keep": kept.append}).f
    f(1.0)
    f(2.0)
    assert [view.tolist() for view in kept] == [[1] * 9, [2] * 9]


def test_a_wrong_result_of_a_callable():
    with pytest.raises(TypeError, match=r"h\(\) result 0: expected a real number"):
        mj.compile(UNARY, symbols={"h": lambda x: None}).f(1.0)
    with pytest.raises(TypeError, match="must return 2 results"):
        mj.compile(calls("h", [], ["i32", "i32"]), symbols={"h": lambda: 1}).f()


def test_an_exception_reaches_the_caller_unchanged(either_compile, threads):
    source = "func.func private @h(index)\n" + function(
        "%n: index", "", "scf.forall (%i) in (%n) { func.call @h(%i) : (index) -> () }\nreturn"
    )
    error, on_worker = LookupError("mine"), threading.Event()

    def fail_on_a_worker(i):
        if threading.current_thread() is threading.main_thread():
            assert on_worker.wait(30)
        else:
            on_worker.set()
            raise error

    threads(2)
    f = either_compile(source, symbols={"h": fail_on_a_worker}).f
    for _ in range(2):
        with pytest.raises(LookupError) as caught:
            f(1000)
        assert caught.value is error
        on_worker.clear()
    assert f(0) is None


def test_a_callable_may_call_back_in():
    module = mj.compile(
        calls("h", ["i64"], ["i64"]), symbols={"h": lambda n: n and n + module.f(n - 1)}
    )
    assert module.f(10) == 55


def test_another_modules_function_takes_arrays_and_faults():
    inner = mj.compile(axpy()).axpy
    f = mj.compile(
        calls("h", ["f64", "memref<?xf64>", "memref<?xf64>"], []), symbols={"h": inner}
    ).f
    y = np.ones(3)
    f(2.0, np.arange(3.0), y)
    assert y.tolist() == [1, 3, 5]
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        f(2.0, y, y[:2])


def external_global(constant):
    return f"memref.global {constant} @g : memref<2xf32>\n" + function(
        "", "memref<2xf32>", "%g = memref.get_global @g : memref<2xf32>\nreturn %g : memref<2xf32>"
    )


def test_an_array_is_the_storage_of_an_external_global():
    storage = np.zeros(2, np.float32)
    alive = weakref.ref(storage)
    f = mj.compile(external_global(""), symbols={"g": storage}).f
    f()[1] = 5
    assert storage.tolist() == [0, 5]
    del storage
    assert alive() is not None
    frozen = read_only(np.ones(2, np.float32))
    assert not mj.compile(external_global("constant"), symbols={"g": frozen}).f().flags.writeable
    for wrong in (frozen, np.zeros(2), np.zeros(3, np.float32), math.cos):
        with pytest.raises(mj.LinkError, match="@g expected"):
            mj.compile(external_global(""), symbols={"g": wrong})


def test_two_modules_bind_one_name_differently():
    table = mj.SymbolTable({"h": abs})
    first = mj.compile(UNARY, symbols=table)
    table["h"] = math.floor
    assert (first.f(-1.5), mj.compile(UNARY, symbols=table).f(-1.5)) == (1.5, -2)


def test_the_users_cos_is_neither_folded_nor_used_for_math_cos():
    body = """%zero = arith.constant 0.0 : f64
              %own = call @cos(%zero) : (f64) -> f64
              %real = math.cos %x : f64
              return %own, %real : f64, f64"""
    source = "func.func private @cos(f64) -> f64\n" + function("%x: f64", "f64, f64", body)
    assert mj.compile(source, symbols={"cos": lambda x: 9}).f(1.0) == (9, math.cos(1))
    assert mj.compile(source).f(1.0) == (1, math.cos(1))


def test_every_missing_name_is_listed_with_near_matches():
    source = calls("my_fucntion", [], []) + calls("gamma", ["f32"], ["f32"]).replace("@f(", "@g(")
    source += calls("Py_IsInitialized", [], ["i32"]).replace("@f(", "@k(")
    with pytest.raises(mj.LinkError) as caught:
        mj.compile(source, symbols={"my_function": print})
    for part in ("@my_fucntion; did you mean my_function", "@gamma; did you mean", "@Py_IsInit"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("name", "arguments", "results"),
    [
        ("cos", ["f32"], ["f32"]),
        ("pow", ["f64"], ["f64"]),
        ("abs", ["i64"], ["i64"]),
        ("printMemrefF32", ["memref<*xf64>"], []),
        ("printMemrefF32", ["memref<2xf32>"], []),
    ],
)
def test_a_declaration_that_disagrees_with_the_default_table(name, arguments, results):
    for attributes in ("", C_INTERFACE):
        with pytest.raises(mj.LinkError, match=f"@{name} is declared"):
            mj.compile(calls(name, arguments, results, attributes))


def test_the_table_is_a_mapping_that_chains():
    table = mj.SymbolTable({"h": abs}, parent=mj.default_symbols)
    assert (table["h"], table["sin"].signature) == (abs, "double (double)")
    assert len(table) == len(list(table)) == len(mj.default_symbols) + 1
    assert all(symbol.address for symbol in mj.default_symbols.values())
    with pytest.raises(TypeError):
        mj.default_symbols["sin"] = 1
    with pytest.raises(TypeError, match="symbol 'x': expected an address"):
        table["x"] = "text"
    with pytest.raises(ValueError, match="0 is not an address"):
        table["x"] = 0


def test_a_modules_exports():
    source = """memref.global @weights : memref<2xf64> = dense<[1.0, 2.0]>
                memref.global constant @fixed : memref<i32> = dense<3>
                memref.global "private" @hidden : memref<i32> = dense<3>
                llvm.mlir.global external @counts(dense<[4, 5]> : tensor<2xi16>)
                  : !llvm.array<2 x i16>
             """ + function(
        "",
        "f64",
        """%g = memref.get_global @weights : memref<2xf64>
           %v = memref.load %g[%c1] : memref<2xf64>
           return %v : f64""",
    )
    module = mj.compile(source)
    assert sorted(module.symbols) == ["counts", "f", "fixed", "weights"]
    weights, fixed, counts = (module.symbols[name] for name in ("weights", "fixed", "counts"))
    weights[1] = 8
    assert module.symbols["f"]() == 8
    del module
    gc.collect()
    assert (weights.tolist(), fixed, counts.tolist()) == ([1, 8], 3, [4, 5])
    assert not fixed.flags.writeable


def test_ctypes_entry_from_scipy_numba_and_ctypes():
    cosine = mlirjit_cos().ctypes
    gc.collect()
    assert scipy.integrate.quad(scipy.LowLevelCallable(cosine), 0, 1)[0] == pytest.approx(
        math.sin(1)
    )
    assert numba.njit(lambda x: cosine(x) + 1)(0.0) == 2
    y = np.ones(3)
    mj.compile(axpy()).axpy.ctypes(2.0, mj.MemRef(np.arange(3.0)), mj.MemRef(y))
    assert y.tolist() == [1, 3, 5]
    with pytest.raises(TypeError, match="ctypes has no type for f16"):
        _ = mj.compile(identity("f16")).f.ctypes


def test_a_fault_in_a_ctypes_entry_is_reported_and_gives_nan(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    body = '%ok = arith.cmpf oge, %x, %y : f64\ncf.assert %ok, "too small"\nreturn %x : f64'
    entry = mj.compile(function("%x: f64, %y: f64", "f64", body)).f.ctypes
    assert entry(2, 1) == 2
    assert math.isnan(entry(1, 2))
    assert "too small" in str(reports[0].exc_value)


def test_printing_keeps_its_place_among_pythons(capsys):
    source = """
    llvm.mlir.global internal constant @format("%d é %.1f\\0A\\00")
    func.func private @printf(!llvm.ptr, i32, f32) -> i32
    func.func private @note()
    func.func @f(%n: i32, %x: f32) {
      vector.print %n : i32
      call @note() : () -> ()
      %format = llvm.mlir.addressof @format : !llvm.ptr
      %length = call @printf(%format, %n, %x) : (!llvm.ptr, i32, f32) -> i32
      return
    }"""
    f = mj.compile(source, symbols={"note": lambda: print("between")}).f
    print("before")
    f(3, 2.5)
    print("after")
    assert capsys.readouterr().out == "before\n3\nbetween\n3 é 2.5\nafter\n"


def test_a_constant_is_not_lent_to_a_function_that_writes():
    m = "memref<2xf64>"
    source = f"memref.global constant @k : {m} = dense<1.0>\nfunc.func private @h(f64, {m}, {m})\n"
    body = f"%k = memref.get_global @k : {m}\ncall @h(%a, %k, %k) : (f64, {m}, {m}) -> ()\nreturn"
    f = mj.compile(
        source + function("%a: f64", "", body), symbols={"h": mj.compile(axpy(m)).axpy}
    ).f
    with pytest.raises(ValueError, match="read-only"):
        f(2.0)
