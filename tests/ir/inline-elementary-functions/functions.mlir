// RUN: mlirjit opt %s --pipeline=inline-elementary-functions | filecheck %s
// RUN: mlirjit opt %s --pipeline=inline-elementary-functions --target=x86-64 | filecheck %s --check-prefix=BASELINE

// CHECK-LABEL: func @on_vectors
// CHECK-NOT: math.exp
// CHECK: math.fma
// BASELINE-NOT: math.fma
func.func @on_vectors(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: func @sine
// CHECK-NEXT: math.sin
// CHECK: scf.for
// CHECK-NEXT: call @mlirjit_math.sin.f32(
// CHECK: func.func private @mlirjit_math.sin.f32.v8(
// BASELINE: func.func private @mlirjit_math.sin.f32.v4(
func.func @sine(%x: f32, %from: index, %to: index, %by: index) -> f32 {
  %once = math.sin %x : f32
  %last = scf.for %i = %from to %to step %by iter_args(%old = %once) -> f32 {
    %new = math.sin %old : f32
    scf.yield %new : f32
  }
  return %last : f32
}

// -----
// RUN: mlirjit opt %s --pipeline=inline-elementary-functions | filecheck %s

// Only a huge quotient is left to libm.
// CHECK: math.fma
// CHECK: scf.if
// CHECK-NEXT: arith.remf
func.func @remainder(%x: vector<4xf64>, %y: vector<4xf64>) -> vector<4xf64> {
  %r = arith.remf %x, %y : vector<4xf64>
  return %r : vector<4xf64>
}
