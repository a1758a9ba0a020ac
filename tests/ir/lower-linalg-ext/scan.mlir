// RUN: mlirjit opt %s --pipeline=lower-linalg-ext | filecheck %s

// CHECK: mlirjit.require
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK: arith.addf
// CHECK-NOT: tm_tensor.yield
func.func @sums(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %totals: memref<?xf32>) {
  tm_tensor.scan dimension(1) inclusive(true) ins(%x : memref<?x?xf32>)
      outs(%y, %totals : memref<?x?xf32>, memref<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tm_tensor.yield %sum : f32
  }
  return
}
