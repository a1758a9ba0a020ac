// RUN: mlirjit opt %s --pipeline=linalg-generalize-named-ops,zero-init-dense-results | filecheck %s

#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

// CHECK: %[[ZEROS:.*]] = linalg.fill
// CHECK: %[[RESULT:.*]] = linalg.generic {{.*}} outs(%[[ZEROS]] : tensor<8xf32>)
// CHECK: return %[[RESULT]]
func.func @f(%x: tensor<8xf32, #sparse>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32, #sparse>
  %y = linalg.negf ins(%x : tensor<8xf32, #sparse>) outs(%empty : tensor<8xf32, #sparse>) -> tensor<8xf32, #sparse>
  %dense = sparse_tensor.convert %y : tensor<8xf32, #sparse> to tensor<8xf32>
  return %dense : tensor<8xf32>
}
