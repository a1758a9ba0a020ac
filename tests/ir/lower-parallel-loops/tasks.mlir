// RUN: mlirjit opt %s --pipeline=lower-parallel-loops | filecheck %s
// RUN: mlirjit opt %s --pipeline=lower-parallel-loops --no-parallel | filecheck %s --check-prefix=SERIAL

// CHECK: func.func private @[[TASK:[^(]*]]({{.*}}mlirjit.task
// CHECK: scf.for
// CHECK: memref.store
// CHECK: func.func @large
// CHECK: call @[[TASK]]
// SERIAL-NOT: {{mlirjit.task|scf.parallel}}
// SERIAL: func.func @large
// SERIAL: scf.for
func.func @large(%out: memref<?xf32>, %x: f32, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %x, %out[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func @small
// CHECK-NOT: call
// CHECK: scf.for
func.func @small(%out: memref<?xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.parallel (%i) = (%c0) to (%c8) step (%c1) {
    memref.store %x, %out[%i] : memref<?xf32>
  }
  return
}
