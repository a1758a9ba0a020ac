import gc

import numpy as np
import pytest
from helpers import function, identity, read_only, run_python

import mlirjit as mj

MEGABYTE = "memref<131072xf64>"


def call_and_drop(source, *arguments):
    """The result, after the module has gone and its memory has had the chance to be reused."""
    result = mj.compile(source).f(*arguments)
    gc.collect()
    mj.compile(identity("f64"))
    _ = [np.full(size, -1.0) for size in range(1, 40)]
    return result


def test_returned_argument_is_the_same_memory():
    x = np.arange(4.0)
    assert np.shares_memory(call_and_drop(identity("memref<4xf64>"), x), x)
    assert not call_and_drop(identity("memref<4xf64>"), read_only(x)).flags.writeable


def test_returned_view_keeps_its_argument_alive():
    view = "memref<2xf64, strided<[2], offset: 1>>"
    body = f"%v = memref.subview %m[1] [2] [2] : memref<4xf64> to {view}\nreturn %v : {view}"
    assert call_and_drop(function("%m: memref<4xf64>", view, body), np.arange(4.0)).tolist() == [
        1,
        3,
    ]


@pytest.mark.parametrize("constant", ["constant", ""])
def test_returned_global_outlives_the_module(constant):
    source = f"memref.global {constant} @g : memref<2xf64> = dense<[1.0, 2.0]>\n" + function(
        "", "memref<2xf64>", "%g = memref.get_global @g : memref<2xf64>\nreturn %g : memref<2xf64>"
    )
    result = call_and_drop(source)
    assert result.tolist() == [1, 2]
    assert result.flags.writeable == (not constant)


@pytest.mark.parametrize("op", ["alloc", "alloca"])
def test_one_buffer_returned_twice(op):
    body = f"""%m = memref.{op}() : memref<4xf64>
               memref.copy %x, %m : memref<4xf64> to memref<4xf64>
               return %m, %m : memref<4xf64>, memref<4xf64>"""
    source = function("%x: memref<4xf64>", "memref<4xf64>, memref<4xf64>", body)
    first, second = call_and_drop(source, np.arange(4.0))
    assert type(first) is np.ndarray
    assert np.shares_memory(first, second)
    del first
    assert second.tolist() == [0, 1, 2, 3]


def test_tensor_results_share_nothing():
    t = "tensor<2xf64>"
    body = f"""%k = arith.constant dense<[1.0, 2.0]> : {t}
               %s = arith.addf %x, %k : {t}
               return %x, %k, %s, %s : {t}, {t}, {t}, {t}"""
    f, x = mj.compile(function(f"%x: {t}", ", ".join([t] * 4), body)).f, np.ones(2)
    for result in f(x):
        result += 10
        assert result.max() < 14
    assert [result.tolist() for result in f(x)] == [[1, 1], [1, 2], [2, 3], [2, 3]]


SLOT = """
memref.global "private" @slot : memref<memref<4xf64>> = uninitialized
func.func @keep(%x: memref<4xf64>) {
  %slot = memref.get_global @slot : memref<memref<4xf64>>
  memref.store %x, %slot[] : memref<memref<4xf64>>
  return
}
func.func @keep_copy(%x: memref<4xf64>) {
  %m = memref.alloc() : memref<4xf64>
  memref.copy %x, %m : memref<4xf64> to memref<4xf64>
  call @keep(%m) : (memref<4xf64>) -> ()
  return
}
func.func @get() -> memref<4xf64> {
  %slot = memref.get_global @slot : memref<memref<4xf64>>
  %m = memref.load %slot[] : memref<memref<4xf64>>
  return %m : memref<4xf64>
}"""


@pytest.mark.parametrize("name", ["keep", "keep_copy"])
def test_a_buffer_stored_in_a_global_survives_the_call(name):
    module = mj.compile(SLOT)
    module[name](np.arange(4.0))
    _ = [np.full(size, -1.0) for size in range(1, 40)]
    assert module.get().tolist() == module.get().tolist() == [0, 1, 2, 3]


def test_freeing_an_argument_leaves_it_to_the_caller():
    x = np.arange(4.0)
    mj.compile(function("%m: memref<4xf64>", "", "memref.dealloc %m : memref<4xf64>\nreturn")).f(x)
    assert x.tolist() == [0, 1, 2, 3]


def test_a_buffer_lives_while_its_raw_pointer_is_used():
    body = f"""%m = memref.alloc() : {MEGABYTE}
               linalg.fill ins(%x : f64) outs(%m : {MEGABYTE})
               %address = memref.extract_aligned_pointer_as_index %m : {MEGABYTE} -> index
               %integer = arith.index_cast %address : index to i64
               %pointer = llvm.inttoptr %integer : i64 to !llvm.ptr
               %other = memref.alloc() : {MEGABYTE}
               linalg.fill ins(%y : f64) outs(%other : {MEGABYTE})
               %v = llvm.load %pointer : !llvm.ptr -> f64
               return %v : f64"""
    assert mj.compile(function("%x: f64, %y: f64", "f64", body), opt_level=0).f(1.0, 2.0) == 1


# Each adds one to a megabyte of numbers, in a new buffer, %n times.
STEP = f"""func.func private @step(%old: {MEGABYTE}) -> {MEGABYTE} {{
  %new = memref.alloc() : {MEGABYTE}
  %ones = memref.alloc() : {MEGABYTE}
  %one = arith.constant 1.0 : f64
  linalg.fill ins(%one : f64) outs(%ones : {MEGABYTE})
  linalg.add ins(%old, %ones : {MEGABYTE}, {MEGABYTE}) outs(%new : {MEGABYTE})
  return %new : {MEGABYTE}
}}"""
CALL_STEP = f"%next = func.call @step(%m) : ({MEGABYTE}) -> {MEGABYTE}"
LOOPS = {
    "for": f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%m = %x) -> {MEGABYTE} {{
                 {CALL_STEP}
                 scf.yield %next : {MEGABYTE}
               }}
               return %r : {MEGABYTE}""",
    "while": f"""%r:2 = scf.while (%i = %c0, %m = %x)
                     : (index, {MEGABYTE}) -> (index, {MEGABYTE}) {{
                   %more = arith.cmpi slt, %i, %n : index
                   scf.condition(%more) %i, %m : index, {MEGABYTE}
                 }} do {{
                 ^body(%i: index, %m: {MEGABYTE}):
                   {CALL_STEP}
                   %j = arith.addi %i, %c1 : index
                   scf.yield %j, %next : index, {MEGABYTE}
                 }}
                 return %r#1 : {MEGABYTE}""",
    "cf": f"""cf.br ^head(%c0, %x : index, {MEGABYTE})
              ^head(%i: index, %m: {MEGABYTE}):
                %more = arith.cmpi slt, %i, %n : index
                cf.cond_br %more, ^body, ^done
              ^body:
                {CALL_STEP}
                %j = arith.addi %i, %c1 : index
                cf.br ^head(%j, %next : index, {MEGABYTE})
              ^done:
                return %m : {MEGABYTE}""",
    "tensor": f"""%t = bufferization.to_tensor %x : {MEGABYTE} to tensor<131072xf64>
                  %ones = arith.constant dense<1.0> : tensor<131072xf64>
                  %r = scf.for %i = %c0 to %n step %c1 iter_args(%u = %t) -> tensor<131072xf64> {{
                    %next = arith.addf %ones, %u : tensor<131072xf64>
                    scf.yield %next : tensor<131072xf64>
                  }}
                  %m = bufferization.to_buffer %r : tensor<131072xf64> to {MEGABYTE}
                  return %m : {MEGABYTE}""",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_temporaries_are_freed_inside_loops(loop):
    source = STEP + function(f"%x: {MEGABYTE}, %n: index", MEGABYTE, LOOPS[loop])
    script = f"""
        import resource, numpy as np, mlirjit as mj
        f = mj.compile({source!r}).f
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        before = peak()
        assert (f(np.zeros(131072), 500) == 500).all()
        print(peak() - before)"""
    assert float(run_python(script)) < 50


@pytest.mark.parametrize(
    "pipeline", [None, "convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm"]
)
def test_memory_stays_flat_over_many_calls(pipeline):
    source = STEP.replace("private @step", "@f")
    script = f"""
        import numpy as np, mlirjit as mj
        from helpers import resident_megabytes
        f, x = mj.compile({source!r}, pipeline={pipeline!r}).f, np.zeros(131072)
        assert f(x)[-1] == 1
        before = resident_megabytes()
        for _ in range(10_000):
            f(x)
        print(resident_megabytes() - before)"""
    assert float(run_python(script)) < 20


def test_memory_stays_flat_over_many_modules():
    script = """
        import mlirjit as mj
        from helpers import function, resident_megabytes
        def cycle(numbers):
            for i in numbers:
                source = function("", "i64", f"%k = arith.constant {i} : i64\\nreturn %k : i64")
                assert mj.compile(source).f() == i
        cycle(range(100))
        before = resident_megabytes()
        cycle(range(2000))
        print(resident_megabytes() - before)"""
    assert float(run_python(script)) < 5
