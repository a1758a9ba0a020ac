// RUN: mlirjit opt %s --pipeline=check-writes-to-constants | filecheck %s

// CHECK: "mlirjit.require"{{.*}}"memref.store: @table is constant"
// CHECK-NEXT: memref.store
memref.global constant @table : memref<f32> = dense<1.0>
func.func @f(%other: memref<f32>, %which: i1, %x: f32) {
  %table = memref.get_global @table : memref<f32>
  %either = arith.select %which, %table, %other : memref<f32>
  memref.store %x, %either[] : memref<f32>
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=check-writes-to-constants | filecheck %s

// CHECK-NOT: mlirjit.require
// CHECK: memref.store
memref.global constant @table : memref<f32> = dense<1.0>
func.func @only_read(%out: memref<f32>) {
  %table = memref.get_global @table : memref<f32>
  %x = memref.load %table[] : memref<f32>
  memref.store %x, %out[] : memref<f32>
  return
}
