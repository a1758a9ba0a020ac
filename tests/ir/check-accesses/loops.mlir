// RUN: mlirjit opt %s --pipeline=check-accesses | filecheck %s

// The first and the last iteration are checked before the loop.
// CHECK-LABEL: func @hoisted
// CHECK: arith.mulsi_extended
// CHECK: "mlirjit.require"{{.*}}"memref.store: index {0} is out of bounds for axis 0 of size {1}"
// CHECK: scf.for
// CHECK-NOT: mlirjit.require
func.func @hoisted(%out: memref<?xf32>, %x: f32, %n: index, %stride: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %at = arith.muli %i, %stride : index
    memref.store %x, %out[%at] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @indirect
// CHECK-NOT: mlirjit.require
// CHECK: scf.for
// CHECK-NEXT: %[[AT:.*]] = memref.load
// CHECK: "mlirjit.require"(%{{.*}}, %[[AT]],
func.func @indirect(%out: memref<?xf32>, %x: f32, %indices: memref<?xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %indices, %c0 : memref<?xindex>
  scf.for %i = %c0 to %n step %c1 {
    %at = memref.load %indices[%i] : memref<?xindex>
    memref.store %x, %out[%at] : memref<?xf32>
  }
  return
}

// The earlier iterations must print before a later one faults.
// CHECK-LABEL: func @prints
// CHECK-NOT: mlirjit.require
// CHECK: scf.for
// CHECK: "mlirjit.require"
func.func @prints(%in: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %in[%i] : memref<?xf32>
    vector.print %x : f32
  }
  return
}
