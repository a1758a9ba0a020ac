// RUN: mlirjit opt %s --pipeline=drop-slice-encodings | filecheck %s

// CHECK-NOT: slice(
// CHECK: tensor.extract_slice
#V = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
#S = #sparse_tensor.encoding<{map = (i: #sparse_tensor<slice(?, 2, 1)>) -> (i: compressed)}>
func.func @f(%a: tensor<8xf64, #V>, %i: index) -> tensor<2xf64, #S> {
  %r = tensor.extract_slice %a[%i] [2] [1] : tensor<8xf64, #V> to tensor<2xf64, #S>
  return %r : tensor<2xf64, #S>
}
