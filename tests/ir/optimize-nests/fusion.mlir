// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// The second loop reads what the first has just written.
// CHECK: scf.for
// CHECK: %[[SQUARE:.*]] = arith.mulf
// CHECK-NOT: scf.for
// CHECK: arith.negf %[[SQUARE]]
func.func @in_step(%x: memref<?xf64>, %y: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %value = memref.load %x[%i] : memref<?xf64>
    %square = arith.mulf %value, %value : f64
    memref.store %square, %x[%i] : memref<?xf64>
  }
  scf.for %i = %c0 to %n step %c1 {
    %value = memref.load %x[%i] : memref<?xf64>
    %negated = arith.negf %value : f64
    memref.store %negated, %y[%i] : memref<?xf64>
  }
  return
}
