// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// The element that is read was written earlier in both loops.
// CHECK: scf.for %[[I:[^ ]*]] =
// CHECK: scf.for %[[J:[^ ]*]] =
// CHECK: memref.store %{{.*}}[%[[I]], %[[J]]]
func.func @diagonal(%m: memref<?x?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c1 to %n step %c1 {
    %left = arith.subi %j, %c1 : index
    scf.for %i = %c1 to %n step %c1 {
      %row = arith.subi %i, %c1 : index
      %value = memref.load %m[%row, %left] : memref<?x?xf64>
      memref.store %value, %m[%i, %j] : memref<?x?xf64>
    }
  }
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// Here it was written in a later row, so the order stays.
// CHECK: scf.for %[[J:[^ ]*]] =
// CHECK: scf.for %[[I:[^ ]*]] =
// CHECK: memref.store %{{.*}}[%[[I]], %[[J]]]
func.func @antidiagonal(%m: memref<?x?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c1 to %n step %c1 {
    %left = arith.subi %j, %c1 : index
    scf.for %i = %c1 to %n step %c1 {
      %row = arith.addi %i, %c1 : index
      %value = memref.load %m[%row, %left] : memref<?x?xf64>
      memref.store %value, %m[%i, %j] : memref<?x?xf64>
    }
  }
  return
}
