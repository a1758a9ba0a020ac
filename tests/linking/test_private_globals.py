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
