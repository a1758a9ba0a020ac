// RUN: mlirjit opt %s --pipeline=lower-vector-scans | filecheck %s

// CHECK-NOT: vector.scan
// CHECK-COUNT-2: arith.addf
// CHECK-NOT: vector.scan
func.func @f(%v: vector<3x2xf32>, %start: vector<2xf32>) -> vector<3x2xf32> {
  %sums:2 = vector.scan <add>, %v, %start {inclusive = true, reduction_dim = 0}
      : vector<3x2xf32>, vector<2xf32>
  return %sums#0 : vector<3x2xf32>
}
