"""Arguments by name, `out=`, strings, structs and functions as arguments."""

import inspect
import math

import numpy as np
import pytest
from helpers import function, identity, random, read_only

import mlirjit as mj

T = "tensor<?xf64>"
DIFFERENCE = function(
    "%x: f64, %by.much: f64, %in: f64",
    "f64",
    "%a = arith.subf %x, %by.much : f64 %r = arith.divf %a, %in : f64 return %r : f64",
)
SQUARE = function(f"%x: {T}", T, f"%r = arith.mulf %x, %x : {T} return %r : {T}")


def test_arguments_by_name(either_compile):
    f = either_compile(DIFFERENCE).f
    built = {"".join(["by_", "much"]): 1.0, "in_": 2.0}
    assert f(7.0, 1.0, in_=2.0) == f(in_=2, by_much=1.0, x=7.0) == f(7.0, **built) == 3
    for arguments, keywords, message in [
        ((1.0,), {"x": 1.0, "in_": 1.0}, "two values for argument 'x'"),
        ((1.0, 1.0), {"inn": 1.0}, "no parameter 'inn'; it has: x, by_much, in_"),
        ((1.0,), {"in_": 1.0}, r"missing argument 1 \(%by.much\)"),
        ((1.0,) * 3, {"out": np.ones(1)}, "returns no tensor"),
        ((1.0,) * 4, {"x": 1.0}, "takes 3 arguments, got 4"),
    ]:
        with pytest.raises(TypeError, match=message):
            f(*arguments, **keywords)


def test_names_reach_signatures_jitted_code_and_executables():
    f = mj.compile(DIFFERENCE).f
    assert inspect.signature(f).bind(x=1, by_much=2, in_=3).args == (1, 2, 3)
    assert mj.jit(lambda v: f(in_=2.0, x=v, by_much=1.0))(7.0) == 3
    assert mj.load(mj.build({"g": f})).g(in_=2.0, x=7.0, by_much=1.0) == 3


def test_out_takes_any_layout(either_compile):
    f, x = either_compile(SQUARE).f, random(50)
    for out in (np.empty(50), np.empty(100)[::-2], memoryview(bytearray(400)).cast("d")):
        assert f(x, out=out) is out
        np.testing.assert_array_equal(out, x * x)
    np.testing.assert_array_equal(f(x=x, out=None), x * x)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_out_is_computed_in_place(opt_level):
    """The address that the program sees for its result is that of `out`."""
    body = f"""%r = arith.mulf %x, %x : {T}
      %m = bufferization.to_buffer %r read_only : {T} to memref<?xf64>
      %p = memref.extract_aligned_pointer_as_index %m : memref<?xf64> -> index
      %same = arith.cmpi eq, %p, %address : index
      return %same, %r : i1, {T}"""
    f = mj.compile(function(f"%x: {T}, %address: index", f"i1, {T}", body), opt_level=opt_level).f
    x, out = random(50), np.empty(50)
    is_in_place, result = f(x, out.ctypes.data, out=out)
    assert is_in_place and result is out and (out == x * x).all()


def test_out_may_overlap_arguments_and_results_may_trade_places():
    m = "tensor<8x8xf64>"
    body = f"""%p = linalg.matmul ins(%a, %b : {m}, {m}) outs(%a : {m}) -> {m}
      %q = arith.addf %a, %b : {m}
      %r = arith.select %swap, %p, %q : {m}
      %s = arith.select %swap, %q, %p : {m}
      return %r, %s, %a, %r : {m}, {m}, {m}, {m}"""
    f = mj.compile(function(f"%a: {m}, %b: {m}, %swap: i1", ", ".join([m] * 4), body)).f
    for swap in (False, True):
        a, b = random((8, 8)), random((8, 8), seed=1)
        expected = f(a, b, swap)
        for out in (
            tuple(np.empty((4, 8, 8))),
            (None, np.empty((8, 8)), None, None),
            (a, np.empty((8, 8)), b, None),
        ):
            results = f(a, b, swap, out=out)
            np.testing.assert_array_equal(results, expected)
            assert all(
                given is None or given is got for given, got in zip(out, results, strict=True)
            )
            assert not any(np.shares_memory(results[0], other) for other in results[1:])


def test_out_may_be_a_global_that_the_function_reads():
    module = mj.compile("""memref.global @g : memref<4xf64> = dense<[1.0, 2.0, 3.0, 4.0]>
    func.func @f() -> tensor<4xf64> {
      %g = memref.get_global @g : memref<4xf64>
      %c3 = arith.constant 3 : index
      %r = tensor.generate {
      ^bb0(%i: index):
        %j = arith.subi %c3, %i : index
        %v = memref.load %g[%j] : memref<4xf64>
        tensor.yield %v : f64
      } : tensor<4xf64>
      return %r : tensor<4xf64>
    }""")
    assert module.f(out=module.symbols["g"]).tolist() == [4, 3, 2, 1]


def test_a_wrong_out_is_refused_and_left_alone(either_compile):
    f, x = either_compile(SQUARE).f, random(5)
    for out, error, message in [
        (np.zeros(5, "f4"), TypeError, "out, for f.. result 0: expected dtype float64"),
        (np.zeros(6), ValueError, r"has shape \(5,\), but out has shape \(6,\)"),
        (np.zeros((5, 1)), ValueError, "rank 1"),
        (read_only(np.zeros(5)), ValueError, "writable"),
        ([0.0] * 5, TypeError, "expected an array"),
        ((np.zeros(5), np.zeros(5)), TypeError, "1 tensor result"),
    ]:
        with pytest.raises(error, match=message):
            f(x, out=out)
        assert not np.any(out)


def test_a_parameter_called_out_wins():
    f = mj.compile(
        function(f"%x: {T}, %out: {T}", T, f"%r = arith.subf %x, %out : {T} return %r : {T}")
    ).f
    out = np.ones(2)
    assert f(np.zeros(2), out=out).tolist() == [-1, -1] and out.tolist() == [1, 1]


@pytest.mark.parametrize("layout", ["", ", strided<[?, ?], offset: ?>"])
def test_materialize_in_destination(layout):
    t, m = "tensor<?x?xf64>", f"memref<?x?xf64{layout}>"
    body = f"""%n = tensor.dim %x, %c0 : {t}
      %zero = arith.constant 0.0 : f64
      %e = tensor.empty(%n, %n) : {t}
      %z = linalg.fill ins(%zero : f64) outs(%e : {t}) -> {t}
      %r = linalg.matmul ins(%x, %x : {t}, {t}) outs(%z : {t}) -> {t}
      %before = memref.load %peek[%c0, %c0] : {m}
      bufferization.materialize_in_destination %r in writable %to : ({t}, {m}) -> ()
      return %before : f64"""
    module = mj.compile(function(f"%x: {t}, %to: {m}, %peek: {m}", "f64", body))
    assert "memref.copy" not in module.ir("loops")
    x, to = random((40, 40)), np.full((40, 40), 7.0).T if layout else np.full((40, 40), 7.0)
    assert module.f(x, to, to) == 7
    np.testing.assert_allclose(to, x @ x, atol=1e-12)
    module.f(2 * x, to, x)
    np.testing.assert_allclose(to, 4 * x @ x, atol=1e-12)
    with pytest.raises(ValueError, match="materialize_in_destination"):
        module.f(x, small := np.zeros((3, 3)), x)
    assert not small.any()


def test_strings(either_compile):
    call = "%n = llvm.call @strlen(%s) : (!llvm.ptr) -> i64 return %n : i64"
    f = either_compile(
        "llvm.func @strlen(!llvm.ptr) -> i64\n" + function("%s: !llvm.ptr", "i64", call)
    ).f
    assert [f(text) for text in (b"", b"hello", b"a\0b", "naïve")] == [0, 5, 1, 6]
    with pytest.raises(ValueError, match="null character"):
        f("a\0b")
    store = "%z = arith.constant 0 : i8 llvm.store %z, %s : i8, !llvm.ptr return"
    with pytest.raises(ValueError, match="pass a bytearray"):
        either_compile(function("%s: !llvm.ptr", "", store)).f(b"abc")


def test_structs(either_compile):
    inner = "!llvm.struct<(i8, !llvm.array<2 x f32>)>"
    t = f"!llvm.struct<(i1, {inner}, f64)>"
    body = f"%i = llvm.extractvalue %s[1] : {t} return %k, %i, %s : i32, {inner}, {t}"
    f = either_compile(function(f"%s: {t}, %k: i32", f"i32, {inner}, {t}", body)).f
    value = (True, (-3, (0.5, 1.5)), 2.5)
    assert f(value, k=4) == (4, value[1], value)
    assert either_compile(identity(t)).f(value) == value
    with pytest.raises(OverflowError, match=r"argument 0 \(%s\)\[1\]\[0\]"):
        f((True, (300, (0, 0)), 0), 0)
    with pytest.raises(ValueError, match="3 members"):
        f((1, 2), 0)
    with pytest.raises(TypeError, match="a tuple of 3"):
        f(1.0, 0)


def test_structs_in_llvm_ir():
    f = mj.compile(
        """define i32 @f({i32, double} %p, ptr %q) {
          %a = extractvalue {i32, double} %p, 0
          %b = load i32, ptr %q
          %c = add i32 %a, %b
          ret i32 %c
        }"""
    ).f
    assert f((3, 0.5), np.array([4], np.int32)) == 7
    with pytest.raises(TypeError, match="int32"):
        f((3, 0.5), np.ones(1))


def test_functions_as_arguments():
    body = "%r = func.call_indirect %g(%x) : (f64) -> f64 return %r : f64"
    apply = mj.compile(function("%g: (f64) -> f64, %x: f64", "f64", body)).f
    negate = mj.compile(function("%x: f64", "f64", "%r = arith.negf %x : f64 return %r : f64")).f
    assert (apply(negate, 2.0), apply(math.sqrt, 9.0), apply(x=1, g=mj.jit(lambda v: v + 1))) == (
        -2,
        3,
        2,
    )
    assert [apply(lambda v, k=k: v * k, 2.0) for k in range(12)] == list(range(0, 24, 2))
    with pytest.raises(ZeroDivisionError):
        apply(lambda v: 1 / v, 0.0)
    with pytest.raises(TypeError, match=r"argument 0 \(%g\) is declared as \(f64\) -> f64, but is"):
        apply(mj.compile(identity("i32")).f, 1.0)
    with pytest.raises(TypeError, match="callable"):
        apply(3, 1.0)
    raw = "%r = llvm.call %g(%x) : !llvm.ptr, (f64) -> f64 return %r : f64"
    assert mj.compile(function("%g: !llvm.ptr, %x: f64", "f64", raw)).f(negate, 2.0) == -2


def test_a_function_argument_takes_and_returns_memrefs():
    m = "memref<?xf64>"
    body = f"%r = func.call_indirect %g(%x) : ({m}) -> {m} return %r : {m}"
    apply, x = mj.compile(function(f"%g: ({m}) -> {m}, %x: {m}", m, body)).f, random(5)
    np.testing.assert_array_equal(apply(np.cumsum, x), x.cumsum())
    assert np.shares_memory(apply(mj.compile(identity(m)).f, x), x)


@pytest.mark.parametrize("fails", [False, True])
def test_much_printing_arrives_whole_and_in_order(capsys, fails):
    loop = "scf.for %i = %c0 to %n step %c1 { vector.print %i : index %s }"
    end = 'cf.assert %ok, "late" return'
    f = mj.compile(function("%n: index, %ok: i1", "", loop.replace("%s", "") + end)).f
    with pytest.raises(AssertionError) if fails else np.errstate():
        f(9000, not fails)
    assert capsys.readouterr().out.split() == list(map(str, range(9000)))
    source = function("%n: index", "", loop.replace("%s", "func.call @g() : () -> ()") + "return")
    mj.compile("func.func private @g()\n" + source, symbols={"g": lambda: print("g")}).f(3000)
    assert capsys.readouterr().out.split()[1::2] == ["g"] * 3000


def test_a_tensor_argument_as_a_destination_does_not_change():
    body = f"""%r = bufferization.materialize_in_destination %x in %y : ({T}, {T}) -> {T}
      return %r : {T}"""
    y = np.zeros(2)
    assert mj.compile(function(f"%x: {T}, %y: {T}", T, body)).f(y + 1, y).tolist() == [1, 1]
    assert not y.any()


def test_two_results_cannot_share_their_out():
    t = "tensor<?xf64>"
    body = f"%r = arith.negf %x : {t} return %x, %r : {t}, {t}"
    f, y = mj.compile(function(f"%x: {t}", f"{t}, {t}", body)).f, np.zeros(4)
    f(np.ones(2), out=(y[::2], y[1::2]))
    with pytest.raises(ValueError, match="overlap"):
        f(np.zeros(2), out=(y[:2], y[1:3]))
    assert y.tolist() == [1, -1, 1, -1]
