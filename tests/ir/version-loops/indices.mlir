// RUN: mlirjit opt %s --pipeline=version-loops | filecheck %s

// CHECK-LABEL: func @unknown_bound
// CHECK: scf.if
// CHECK: scf.for
// CHECK-NOT: mlirjit.index
// CHECK: } else {
// CHECK: scf.for
// CHECK: "mlirjit.index"
func.func @unknown_bound(%out: memref<?xf32>, %x: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %out, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %at = "mlirjit.index"(%i, %size) {axis = 0} : (index, index) -> index
    memref.store %x, %out[%at] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @own_size
// CHECK-NOT: {{scf.if|mlirjit.index}}
func.func @own_size(%out: memref<?xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %out, %c0 : memref<?xf32>
  scf.for %i = %c0 to %size step %c1 {
    %at = "mlirjit.index"(%i, %size) {axis = 0} : (index, index) -> index
    memref.store %x, %out[%at] : memref<?xf32>
  }
  return
}
