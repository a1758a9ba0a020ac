// RUN: mlirjit opt %s --pipeline=prepare-for-bufferization | filecheck %s

// CHECK-LABEL: func @snapshot
// CHECK: memref.copy %arg0, %[[COPY:.*]] :
// CHECK: bufferization.to_tensor %[[COPY]] restrict writable
func.func @snapshot(%m: memref<4xf32>) -> tensor<4xf32> {
  %t = bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>
  return %t : tensor<4xf32>
}

// CHECK-LABEL: func @narrow_softmax
// CHECK-NOT: linalg.softmax
// CHECK: math.exp %{{.*}} : f32
// CHECK: arith.truncf
func.func @narrow_softmax(%x: tensor<8xf16>) -> tensor<8xf16> {
  %y = linalg.softmax dimension(0) ins(%x : tensor<8xf16>) outs(%x : tensor<8xf16>) -> tensor<8xf16>
  return %y : tensor<8xf16>
}
