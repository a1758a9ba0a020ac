// RUN: mlirjit opt %s --pipeline=guard-bufferization | filecheck %s

// CHECK-LABEL: func @branch
// CHECK: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg0)
// CHECK: cf.br ^bb1(%[[COPY]]
func.func @branch(%t: tensor<4xf32>) -> tensor<4xf32> {
  cf.br ^next(%t : tensor<4xf32>)
^next(%u: tensor<4xf32>):
  return %u : tensor<4xf32>
}

// CHECK-LABEL: func @masked_write
// CHECK: %[[HIDDEN:.*]] = arith.addi %c0, %c0
// CHECK: vector.transfer_write %arg1, %arg0[%[[HIDDEN]]]
func.func @masked_write(%t: tensor<4xf32>, %v: vector<4xf32>, %mask: vector<4xi1>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %r = vector.transfer_write %v, %t[%c0], %mask : vector<4xf32>, tensor<4xf32>
  return %r : tensor<4xf32>
}
