// RUN: mlirjit opt %s --pipeline=flatten-unranked-elementwise | filecheck %s

// CHECK: %[[FLAT:.*]] = tensor.reshape %arg0
// CHECK: %[[NEGATED:.*]] = arith.negf %[[FLAT]] : tensor<?xf32>
// CHECK: tensor.reshape %[[NEGATED]]{{.*}} -> tensor<*xf32>
func.func @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %r = arith.negf %x : tensor<*xf32>
  return %r : tensor<*xf32>
}
