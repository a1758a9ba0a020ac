// RUN: mlirjit opt %s --pipeline=rename-reserved-symbols | filecheck %s

// CHECK: func.func private @expf.user(f32)
// CHECK: func.func @mine(
// CHECK: call @expf.user(
func.func private @expf(f32) -> f32
func.func @mine(%x: f32) -> f32 {
  %y = call @expf(%x) : (f32) -> f32
  return %y : f32
}
