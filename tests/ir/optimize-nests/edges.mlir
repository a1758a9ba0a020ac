// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// The first iteration has a loop of its own, so the others need no clamp.
// CHECK: scf.for
// CHECK: } {mlirjit.rolled, mlirjit.scalar}
// CHECK: scf.for
// CHECK-NOT: arith.maxsi
// CHECK: memref.store
func.func @clamped(%x: memref<?xf64>, %y: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %left = arith.subi %i, %c1 : index
    %at = arith.maxsi %left, %c0 : index
    %value = memref.load %x[%at] : memref<?xf64>
    memref.store %value, %y[%i] : memref<?xf64>
  }
  return
}
