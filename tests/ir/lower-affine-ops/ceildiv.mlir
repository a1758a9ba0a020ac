// RUN: mlirjit opt %s --pipeline=lower-affine-ops | filecheck %s

// The magnitude of the lowest index needs an unsigned division.
// CHECK-NOT: {{affine.apply|arith.divsi}}
// CHECK: arith.divui
func.func @f(%i: index) -> index {
  %up = affine.apply affine_map<(i) -> (i ceildiv 3)>(%i)
  return %up : index
}
