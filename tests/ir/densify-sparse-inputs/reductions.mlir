// RUN: mlirjit opt %s --pipeline=linalg-generalize-named-ops,densify-sparse-inputs | filecheck %s

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>

// CHECK-LABEL: func @maxima
// CHECK: %[[DENSE:.*]] = sparse_tensor.convert %arg0 {{.*}} to tensor<4x4xf32>
// CHECK: linalg.generic {{.*}} ins(%[[DENSE]]
func.func @maxima(%m: tensor<4x4xf32, #csr>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.reduce { arith.maximumf } ins(%m : tensor<4x4xf32, #csr>) outs(%out : tensor<4xf32>) dimensions = [1]
  return %r : tensor<4xf32>
}

// CHECK-LABEL: func @sums
// CHECK-NOT: sparse_tensor.convert
func.func @sums(%m: tensor<4x4xf32, #csr>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.reduce { arith.addf } ins(%m : tensor<4x4xf32, #csr>) outs(%out : tensor<4xf32>) dimensions = [1]
  return %r : tensor<4xf32>
}
