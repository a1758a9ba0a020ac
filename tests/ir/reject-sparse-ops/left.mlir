// RUN: not mlirjit opt %s --pipeline=reject-sparse-ops | filecheck %s

#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

// CHECK: cannot lower 'tensor.extract' on a sparse tensor
func.func @f(%x: tensor<8xf32, #sparse>, %i: index) -> f32 {
  %element = tensor.extract %x[%i] : tensor<8xf32, #sparse>
  return %element : f32
}
