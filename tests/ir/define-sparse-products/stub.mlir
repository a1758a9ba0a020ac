// RUN: mlirjit opt %s --pipeline=sparse-tensor-codegen,define-sparse-products | filecheck %s

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!m = tensor<8x8xf64, #CSR>

// CHECK: scf.parallel
// CHECK: scf.parallel
// CHECK: math.cttz
// CHECK: sparse_tensor.storage_specifier.init
func.func private @mlirjit_sparse_product(!m, !m) -> !m
