"""Several sources as one Module, and Modules that call each other."""

import math
import pickle

import numpy as np
import pytest
from helpers import function

import mlirjit as mj

SQUARE = """func.func private @helper(%x: f64) -> f64 {
  %r = arith.mulf %x, %x : f64 return %r : f64 }
func.func @square(%x: f64) -> f64 { %r = call @helper(%x) : (f64) -> f64 return %r : f64 }"""
USER = """func.func private @square(f64) -> f64
func.func private @helper(%x: f64) -> f64 { %r = math.sin %x : f64 return %r : f64 }
func.func @f(%x: f64) -> f64 {
  %s = call @square(%x) : (f64) -> f64
  %r = call @helper(%s) : (f64) -> f64
  return %r : f64
}"""
COUNTER = """memref.global @count : memref<i64> = dense<0>
func.func @bump() {
  %g = memref.get_global @count : memref<i64>
  %one = arith.constant 1 : i64
  %old = memref.atomic_rmw addi %one, %g[] : (i64, memref<i64>) -> i64
  return
}"""
READER = """memref.global @count : memref<i64>
func.func private @bump()
func.func @f() -> i64 {
  call @bump() : () -> ()
  %g = memref.get_global @count : memref<i64>
  %v = memref.load %g[] : memref<i64>
  return %v : i64
}"""
LLVM_SQUARE = "define double @square(double %x) { %r = fmul double %x, %x ret double %r }"


@pytest.mark.parametrize("library", [SQUARE, LLVM_SQUARE])
def test_sources_link_by_name(library, tmp_path, either_compile):
    (tmp_path / "user.mlir").write_text(USER)
    for sources in ([USER, library], (library, tmp_path / "user.mlir")):
        module = either_compile(sources)
        assert sorted(module) == ["f", "square"]
        assert module.f(x=2.0) == pytest.approx(math.sin(4))
    assert mj.load(mj.build([USER, library])).f(2.0) == pytest.approx(math.sin(4))


def test_llvm_ir_calls_mlir():
    caller = """declare double @square(double)
    define double @g(double %x) { %r = call double @square(double %x) ret double %r }"""
    assert mj.compile([caller, SQUARE]).g(3.0) == mj.compile([caller, LLVM_SQUARE]).g(3.0) == 9


def test_linked_sources_share_globals_pickle_and_differentiate():
    module = mj.compile([READER, COUNTER])
    assert (module.f(), module.f(), module.symbols["count"]) == (1, 2, 2)
    assert pickle.loads(pickle.dumps(module)).f() == 3
    assert mj.grad(mj.compile([USER, SQUARE]).f)(2.0) == pytest.approx(4 * math.cos(4))


@pytest.mark.parametrize(
    ("sources", "message", "file", "line"),
    [
        ([SQUARE, SQUARE], "@square is public in two", "<source 1>", 3),
        ([USER, SQUARE.replace("f64", "f32")], r"declared as .*f64.*but is .*f32", "<source 0>", 1),
        ([SQUARE, "\n\nfunc.func @g() { oops }"], "oops", "<source 1>", 3),
    ],
)
def test_errors_name_their_source(sources, message, file, line):
    with pytest.raises(mj.CompileError, match=message) as caught:
        mj.compile(sources)
    assert (caught.value.file, caught.value.line) == (file, line)
    assert caught.value.source_line == sources[int(file[-2])].splitlines()[line - 1]


def test_a_lowered_definition_must_match_too():
    with pytest.raises(mj.CompileError, match="@square is declared as double"):
        mj.compile([USER, LLVM_SQUARE.replace("double", "float")])


def test_a_fault_shows_its_own_sources_line():
    divide = function("%a: i32", "i32", "%r = arith.divsi %a, %a : i32\nreturn %r : i32")
    with pytest.raises(ZeroDivisionError) as caught:
        mj.compile([SQUARE, divide]).f(0)
    assert (caught.value.file, caught.value.source_line) == ("<source 1>", divide.splitlines()[3])


def test_a_module_is_saved_pickled_and_differentiated_with_its_callees():
    library = mj.compile(SQUARE)
    user = mj.compile(USER, symbols=library.symbols)
    top = mj.compile(USER.replace("@f", "@g").replace("square", "f"), symbols=user.symbols)
    expected = math.sin(math.sin(4))
    for saved in (top, top.g, {"g": top.g, "square": library.square}):
        assert mj.load(bytes(mj.build(saved))).g(2.0) == pytest.approx(expected)
    assert list(mj.load(mj.build(top))) == ["g"]
    assert pickle.loads(pickle.dumps(top)).g(2.0) == pytest.approx(expected)
    slope = math.cos(math.sin(4)) * math.cos(4) * 4
    assert mj.grad(top.g)(2.0) == pytest.approx(slope)
    assert mj.grad(lambda x: top.g(x) + library.square(x))(2.0) == pytest.approx(slope + 4)


def test_enzyme_differentiates_through_another_module():
    request = """func.func @slope(%x: f64, %seed: f64) -> f64 {
      %d = enzyme.autodiff @f(%x, %seed) {activity = [#enzyme<activity enzyme_active>],
        ret_activity = [#enzyme<activity enzyme_activenoneed>]} : (f64, f64) -> f64
      return %d : f64
    }"""
    module = mj.compile(USER + request, symbols=mj.compile(SQUARE).symbols)
    assert module.slope(2.0, 1.0) == pytest.approx(4 * math.cos(4))


def test_a_caller_and_its_callee_still_share_a_global_once_saved():
    counter = mj.compile(COUNTER)
    reader = mj.compile(READER, symbols=counter.symbols)
    loaded = mj.load(mj.build({"f": reader.f, "bump": counter.bump}))
    loaded.bump()
    assert (loaded.f(), reader.f()) == (2, 1)


def test_what_a_callee_was_bound_to_is_still_required():
    outer = mj.compile(
        USER.replace("@f", "@g").replace("square", "f"),
        symbols=mj.compile(USER, symbols={"square": np.square}).symbols,
    )
    executable = mj.build(outer)
    with pytest.raises(mj.LinkError, match="@square"):
        mj.load(executable)
    assert mj.load(executable, symbols={"square": np.square}).g(2.0) == outer.g(2.0)


def test_llvm_ir_is_called_from_jitted_code_but_has_no_derivative():
    lowered = "define double @square(double %x) { %r = fmul double %x, %x ret double %r }"
    square = mj.compile(lowered).square
    assert mj.jit(lambda x: square(x) + 1)(3.0) == 10
    with pytest.raises(mj.CompileError, match="@square, which is in LLVM IR"):
        mj.grad(square)(3.0)
    with pytest.raises(mj.CompileError, match="@square, which is in LLVM IR"):
        mj.grad(mj.compile([USER, lowered]).f)(3.0)
