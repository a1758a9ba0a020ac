// RUN: mlirjit opt %s --pipeline=simplify-rejected-encodings | filecheck %s

#V = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
#same = affine_map<(i) -> (i)>

// A quotient is not zero where its divisor is, so no loop over stored entries gives it.
// CHECK: %[[DENSE:.*]] = sparse_tensor.convert %arg1 {{.*}} to tensor<8xf64>
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[DENSE]] :
func.func @f(%a: tensor<8xf64>, %b: tensor<8xf64, #V>) -> tensor<8xf64> {
  %r = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
      ins(%a, %b : tensor<8xf64>, tensor<8xf64, #V>) outs(%a : tensor<8xf64>) {
  ^bb0(%x: f64, %y: f64, %unused: f64):
    %v = arith.divf %x, %y : f64
    linalg.yield %v : f64
  } -> tensor<8xf64>
  return %r : tensor<8xf64>
}
