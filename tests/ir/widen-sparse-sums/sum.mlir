// RUN: mlirjit opt %s --pipeline=linalg-generalize-named-ops,widen-sparse-sums | filecheck %s

#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>

// CHECK: arith.addf %{{.*}} : f64
// CHECK: arith.truncf %{{.*}} : f64 to f32
func.func @f(%x: tensor<?xf32, #sparse>, %out: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.addf } ins(%x : tensor<?xf32, #sparse>) outs(%out : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}
