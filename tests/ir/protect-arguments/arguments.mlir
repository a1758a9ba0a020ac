// RUN: mlirjit opt %s --pipeline=protect-arguments | filecheck %s

// CHECK: func.func @public(%arg0: tensor<4xf32> {bufferization.writable = false},
// CHECK-NEXT: return %arg1
// CHECK: func.func private @private(%arg0: tensor<4xf32>)
func.func @public(%t: tensor<4xf32>, %m: memref<4xf32>) -> memref<4xf32> {
  %aligned = memref.assume_alignment %m, 64 : memref<4xf32>
  return %aligned : memref<4xf32>
}
func.func private @private(%t: tensor<4xf32>) { return }
