"""With debug=True, a read of memory that was never written is a fault, and nothing else is."""

import numpy as np
import pytest
from helpers import assert_same, function, outcome
from numpy_programs import PROGRAMS

import mlirjit as mj

T, M = "tensor<?xf64>", "memref<?xf64>"
HELPER = f"""func.func private @last(%m: {M}, %i: index) -> f64 {{
  %v = memref.load %m[%i] : {M} return %v : f64 }}
"""
# Each writes %k of the %n elements of a new buffer, and then reads them all, or the last.
WRITTEN = f"""%m = memref.alloc(%n) : {M}
  %one = arith.constant 1.0 : f64
  %top = arith.subi %n, %c1 : index
  scf.for %i = %c0 to %k step %c1 {{ memref.store %one, %m[%i] : {M} }}
"""
READS = {
    "load": f"%v = memref.load %m[%top] : {M}",
    "call": f"%v = func.call @last(%m, %top) : ({M}, index) -> f64",
    "copy": f"""%c = memref.alloc(%n) : {M} memref.copy %m, %c : {M} to {M}
      %v = memref.load %c[%top] : {M}""",
    "view": f"""%s = memref.subview %m[%top] [1] [1] : {M} to memref<f64, strided<[], offset: ?>>
      %v = memref.load %s[] : memref<f64, strided<[], offset: ?>>""",
    "linalg": f"""%s = memref.alloca() : memref<f64>
      linalg.fill ins(%one : f64) outs(%s : memref<f64>)
      linalg.dot ins(%m, %m : {M}, {M}) outs(%s : memref<f64>)
      %v = memref.load %s[] : memref<f64>""",
    "vector": f"""%w = vector.load %m[%top] : {M}, vector<1xf64>
      %v = vector.extract %w[0] : f64 from vector<1xf64>""",
    "transfer": f"""%w = vector.transfer_read %m[%top], %one : {M}, vector<4xf64>
      %v = vector.reduction <add>, %w : vector<4xf64> into f64""",
    "parallel": f"""%v = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%one) -> f64 {{
      %x = memref.load %m[%i] : {M}
      scf.reduce(%x : f64) {{ ^bb0(%p: f64, %q: f64):
        %s = arith.addf %p, %q : f64 scf.reduce.return %s : f64 }} }}""",
}


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("read", READS)
def test_one_unwritten_element_is_found(read, opt_level):
    source = HELPER + function(
        "%n: index, %k: index", "f64", WRITTEN + READS[read] + " return %v : f64"
    )
    f = mj.compile(source, debug=True, opt_level=opt_level).f
    for n in (3, 100_000):
        assert f(n, n) >= 1
        with pytest.raises(ValueError, match="never written"):
            f(n, n - 1)


def test_a_reduction_into_an_empty_tensor():
    body = f"""%e = tensor.empty() : tensor<f64>
      %r = linalg.reduce {{ arith.addf }} ins(%x : {T}) outs(%e : tensor<f64>) dimensions = [0]
      return %r : tensor<f64>"""
    with pytest.raises(ValueError, match="never written") as caught:
        mj.compile(function(f"%x: {T}", "tensor<f64>", body), debug=True).f(np.ones(2))
    assert caught.value.line == 5


def test_an_external_function_may_have_written():
    body = f"""%m = memref.alloc(%n) : {M} func.call @g(%m) : ({M}) -> ()
      %v = memref.load %m[%c0] : {M} return %v : f64"""
    source = f"func.func private @g({M})\n" + function("%n: index", "f64", body)
    assert mj.compile(source, symbols={"g": lambda m: m.fill(3)}, debug=True).f(5) == 3


def test_np_empty():
    @mj.jit(debug=True)
    def total(n, k):
        x = np.empty(n)
        x[:k] = 1
        return x.sum()

    assert total(9, 9) == 9
    with pytest.raises(ValueError, match="never written"):
        total(9, 8)


@pytest.mark.parametrize("name", list(PROGRAMS)[::3])
def test_correct_programs_are_left_alone(name):
    program, arguments, small, _, _ = PROGRAMS[name]
    given = arguments(small)
    assert_same(outcome(mj.jit(program, debug=True), given, {}), outcome(program, given, {}), 1e-3)
