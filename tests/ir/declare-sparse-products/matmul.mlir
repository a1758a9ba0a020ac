// RUN: mlirjit opt %s --pipeline=linalg-generalize-named-ops,declare-sparse-products | filecheck %s

// CHECK: call @mlirjit_sparse_product(%arg0, %arg1)
// CHECK: func.func private @mlirjit_sparse_product
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!m = tensor<8x8xf64, #CSR>
func.func @f(%a: !m, %b: !m) -> !m {
  %e = tensor.empty() : !m
  %r = linalg.matmul ins(%a, %b : !m, !m) outs(%e : !m) -> !m
  return %r : !m
}
