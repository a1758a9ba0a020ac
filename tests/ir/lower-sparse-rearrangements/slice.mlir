// RUN: mlirjit opt %s --pipeline=lower-sparse-rearrangements | filecheck %s

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>

// CHECK: sparse_tensor.foreach in %arg0
// CHECK: scf.if
// CHECK: tensor.insert
// CHECK: sparse_tensor.load {{.*}} hasInserts
// CHECK: sparse_tensor.convert
// CHECK-NOT: tensor.extract_slice
func.func @f(%a: tensor<8x8xf64, #CSR>, %n: index) -> tensor<?x2xf64, #CSR> {
  %r = tensor.extract_slice %a[1, 2] [%n, 2] [1, 3] : tensor<8x8xf64, #CSR> to tensor<?x2xf64, #CSR>
  return %r : tensor<?x2xf64, #CSR>
}
