"""Private globals with no value, which have one name in several sources."""

import pickle

import numpy as np
import pytest

import mlirjit as mj

MEMREF = """memref.global "private" @g : memref<i64>
func.func @NAME(%x: i64) -> i64 {
  %g = memref.get_global @g : memref<i64>
  %old = memref.load %g[] : memref<i64>
  memref.store %x, %g[] : memref<i64>
  return %old : i64
}"""
READER = MEMREF.replace("memref.store", "// memref.store")
LLVM = """llvm.mlir.global internal @g() : i64
func.func @NAME(%x: i64) -> i64 {
  %g = llvm.mlir.addressof @g : !llvm.ptr
  %old = llvm.load %g : !llvm.ptr -> i64
  llvm.store %x, %g : i64, !llvm.ptr
  return %old : i64
}"""


def named(*sources):
    return [source.replace("NAME", name) for source, name in zip(sources, "abc", strict=False)]


@pytest.mark.parametrize(
    "sources", [(MEMREF,) * 3, (LLVM,) * 3, (LLVM, MEMREF, MEMREF.replace("i64", "i32"))]
)
def test_each_source_has_its_own(sources):
    module = mj.compile(named(*sources))
    assert (module.a(5), module.b(6), module.c(7)) == (0, 0, 0)
    copy = pickle.loads(pickle.dumps(module))
    assert (copy.a(0), copy.b(0), copy.c(0)) == (5, 6, 7)


def test_those_that_are_only_read_are_all_bound():
    module = mj.compile(named(MEMREF, READER, READER), symbols={"g": np.array(3)})
    assert (module.a(5), module.b(0), module.c(0)) == (0, 3, 3)


def test_each_module_of_a_build_keeps_its_own():
    a, b, c = map(mj.compile, named(MEMREF, MEMREF, READER))
    built = mj.load(mj.build({"a": a.a, "b": b.b, "c": c.c, "g": a.a}))
    assert (built.a(5), built.b(6), built.c(7)) == (0, 0, 0)
    assert (built.g(0), built.b(0)) == (5, 6)


def test_binding_one_module_of_a_build_leaves_the_other_alone():
    writer, reader = named(MEMREF, READER)
    symbols = {"g": np.array(3)}
    functions = {"a": mj.compile(writer).a, "b": mj.compile(reader, symbols=symbols).b}
    built = mj.load(mj.build(functions), symbols=symbols)
    assert (built.a(5), built.b(0), symbols["g"]) == (0, 3, 3)


def test_a_derivative_does_not_lend_its_callees_global_to_the_caller():
    callee = mj.compile(MEMREF.replace("NAME", "swap"))
    caller = """func.func private @swap(i64) -> i64
    func.func @theirs(%x: i64) -> i64 { %r = call @swap(%x) : (i64) -> i64 return %r : i64 }
    func.func private @square(%x: f64) -> f64 { %r = arith.mulf %x, %x : f64 return %r : f64 }
    func.func @slope(%x: f64, %seed: f64) -> f64 {
      %r = enzyme.fwddiff @square(%x, %seed) {activity = [#enzyme<activity enzyme_dup>],
        ret_activity = [#enzyme<activity enzyme_dupnoneed>]} : (f64, f64) -> f64
      return %r : f64
    }"""
    module = mj.compile(MEMREF.replace("NAME", "own") + caller, symbols={"swap": callee.swap})
    assert (callee.swap(5), module.own(6), module.theirs(7), callee.swap(0)) == (0, 0, 5, 7)


def test_one_modules_binding_never_replaces_anothers_default():
    source = """func.func private @cbrt(f64) -> f64
    func.func @f(%x: f64) -> f64 { %r = call @cbrt(%x) : (f64) -> f64 return %r : f64 }"""
    plain = mj.compile(source).f
    bound = mj.compile(source, symbols={"cbrt": mj.custom_derivative(abs, lambda x: 1.0)}).f
    with pytest.raises(ValueError, match="binds 'cbrt', and another has the default"):
        mj.build({"plain": plain, "bound": bound})
    with pytest.raises(mj.CompileError, match="have a @cbrt each"):
        mj.grad(lambda x: plain(x) + bound(x))(8.0)


def test_a_part_of_a_callees_global_cannot_be_built_in():
    callee = mj.compile("""memref.global @whole : memref<2xi64> = dense<1>
    func.func @fill(%x: i64) {
      %g = memref.get_global @whole : memref<2xi64>
      linalg.fill ins(%x : i64) outs(%g : memref<2xi64>)
      return
    }""")
    caller = mj.compile(*named(READER), symbols={"g": callee.symbols["whole"][1:].reshape(())})
    with pytest.raises(ValueError, match="bound to a part of @whole"):
        mj.build({"fill": callee.fill, "read": caller.a})
