// RUN: mlirjit opt %s --pipeline=erase-transform-scripts | filecheck %s

// CHECK: func.func private @kept
// CHECK-NOT: named_sequence @
module attributes {transform.with_named_sequence} {
  func.func private @kept()
  transform.named_sequence @__transform_main(%root: !transform.any_op) { transform.yield }
}
