"""Derivatives of masked and scattered vectors, against finite differences."""

import numpy as np
import pytest
from helpers import random
from slopes import matches_differences

import mlirjit as mj

M, V, MASK, AT = "memref<?xf64>", "vector<4xf64>", "vector<4xi1>", "vector<4xindex>"
SOURCE = f"""func.func @f(%x: {M}, %n: index) -> {M} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0.5 : f64
  %at = arith.constant dense<[5, 1, 5, 2]> : {AT}
  %gaps = arith.constant dense<[true, false, true, true]> : {MASK}
  %mask = vector.create_mask %n : {MASK}
  %size = memref.dim %x, %c0 : {M}
  %y = memref.alloc(%size) : {M}
  memref.copy %x, %y : {M} to {M}
  %read = vector.load %x[%c1] : {M}, {V}
  %v = math.sin %read : {V}
  BODY
  return %y : {M}
}}"""
KEEP = f"\nvector.store %r, %y[%c0] : {M}, {V}"
KEEP_ONE = f"\nmemref.store %r, %y[%c0] : {M}"
BODIES = {
    "scatter": f"vector.scatter %y[%c0] [%at], %mask, %v : {M}, {AT}, {MASK}, {V}",
    "gather": f"""%r = vector.gather %x[%c0] [%at], %mask, %v
        : {M}, {AT}, {MASK}, {V} into {V}{KEEP}""",
    "compress": f"vector.compressstore %y[%c1], %gaps, %v : {M}, {MASK}, {V}",
    "expand": f"%r = vector.expandload %x[%c0], %gaps, %v : {M}, {MASK}, {V} into {V}{KEEP}",
    "read": f"""%r = vector.mask %mask {{ vector.transfer_read %x[%c1], %pad : {M}, {V} }}
        : {MASK} -> {V}{KEEP}""",
    "write": f"vector.mask %mask {{ vector.transfer_write %v, %y[%c0] : {V}, {M} }} : {MASK}",
    **{
        kind: f"""%r = vector.mask %mask {{ vector.reduction <{kind}>, %v : {V} into f64 }}
            : {MASK} -> f64{KEEP_ONE}"""
        for kind in ("add", "mul", "maximumf")
    },
    "rows": f"""%square = vector.outerproduct %v, %read : {V}, {V}
        %corner = vector.create_mask %n, %n : vector<4x4xi1>
        %r = vector.mask %corner {{
          vector.multi_reduction <add>, %square, %v [0] : vector<4x4xf64> to {V}
        }} : vector<4x4xi1> -> {V}{KEEP}""",
    "contract": f"""%r = vector.mask %mask {{ vector.contract {{
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
          iterator_types = ["reduction"]}} %v, %read, %pad : {V}, {V} into f64
        }} : {MASK} -> f64{KEEP_ONE}""",
}


@pytest.mark.parametrize("name", BODIES)
def test_both_modes(name):
    function = mj.compile(SOURCE.replace("BODY", BODIES[name])).f
    for lanes in (1, 3, 4):
        matches_differences(lambda x, n: np.asarray(function(x, n)), random(7), lanes)
