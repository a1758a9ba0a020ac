// RUN: mlirjit opt %s --pipeline=order-updates | filecheck %s

// CHECK-LABEL: func @own_element
// CHECK-NOT: scf.if
// CHECK: scf.parallel
// CHECK-NOT: mlirjit.prange
func.func @own_element(%out: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %old = memref.load %out[%i] : memref<?xf64>
    %new = arith.addf %old, %old : f64
    memref.store %new, %out[%i] : memref<?xf64>
  } {mlirjit.prange}
  return
}

// CHECK-LABEL: func @one_element
// CHECK-NOT: scf.parallel
// CHECK: scf.for
// CHECK-NOT: scf.parallel
func.func @one_element(%out: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %old = memref.load %out[%c0] : memref<?xf64>
    %new = arith.addf %old, %old : f64
    memref.store %new, %out[%c0] : memref<?xf64>
  } {mlirjit.prange}
  return
}
