// RUN: mlirjit opt %s --pipeline=bufferize-async-tensors | filecheck %s

// CHECK: bufferization.alloc_tensor() copy(%arg0)
// CHECK: async.execute -> !async.value<memref<2xf32>>
// CHECK: async.yield %{{.*}} : memref<2xf32>
// CHECK: async.await
// CHECK-NEXT: bufferization.to_tensor
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %token, %value = async.execute -> !async.value<tensor<2xf32>> {
    async.yield %x : tensor<2xf32>
  }
  %r = async.await %value : !async.value<tensor<2xf32>>
  return %r : tensor<2xf32>
}
