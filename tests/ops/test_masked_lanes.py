"""Gathers and scatters of two axes that are lowered to an access for each lane."""

import numpy as np

import mlirjit as mj

TYPES = """!strided = memref<?xf32, strided<[?], offset: ?>>
!i = vector<2x2xi32>
!b = vector<2x2xi1>
!v = vector<2x2xf32>
"""
AT, MASK = np.array([[3, 1], [0, 2]], "i"), np.array([[1, 0], [1, 1]], bool)


def test_strided_memory():
    module = mj.compile(f"""{TYPES}
    func.func @swap(%m: !strided, %at: !i, %mask: !b, %v: !v) -> !v {{
      %c0 = arith.constant 0 : index
      %old = vector.gather %m[%c0] [%at], %mask, %v : !strided, !i, !b, !v into !v
      vector.scatter %m[%c0] [%at], %mask, %v : !strided, !i, !b, !v
      return %old : !v
    }}""")
    x = np.arange(8, dtype="f")
    old = module.swap(x[::2], AT, MASK, np.array([[-1, -2], [-3, -4]], "f"))
    assert old.tolist() == [[6, -2], [0, 4]]
    assert x.tolist() == [-3, 1, 2, 3, -4, 5, -1, 7]


def test_the_derivative_of_a_scatter():
    module = mj.compile(f"""{TYPES}
    func.func private @total(%x: f32) -> f32 {{
      %c0 = arith.constant 0 : index
      %at = arith.constant dense<{AT.tolist()}> : !i
      %mask = arith.constant dense<[[true, false], [true, true]]> : !b
      %zeros = arith.constant dense<0.0> : vector<4xf32>
      %v = vector.broadcast %x : f32 to !v
      %m = memref.alloca() : memref<4xf32>
      vector.store %zeros, %m[%c0] : memref<4xf32>, vector<4xf32>
      vector.scatter %m[%c0] [%at], %mask, %v : memref<4xf32>, !i, !b, !v
      %all = vector.load %m[%c0] : memref<4xf32>, vector<4xf32>
      %r = vector.reduction <add>, %all : vector<4xf32> into f32
      return %r : f32
    }}
    func.func @slope(%x: f32, %seed: f32) -> f32 {{
      %r = enzyme.fwddiff @total(%x, %seed) {{activity = [#enzyme<activity enzyme_dup>],
        ret_activity = [#enzyme<activity enzyme_dupnoneed>]}} : (f32, f32) -> f32
      return %r : f32
    }}""")
    assert module.slope(2.0, 1.0) == 3
