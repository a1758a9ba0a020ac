// RUN: mlirjit opt %s --pipeline=allow-fast-math | filecheck %s

// CHECK: arith.addf %arg0, %arg0 fastmath<reassoc,contract>
// CHECK: arith.divf %0, %arg0 : f32
func.func @f(%x: f32) -> f32 {
  %sum = arith.addf %x, %x : f32
  %ratio = arith.divf %sum, %x : f32
  return %ratio : f32
}
