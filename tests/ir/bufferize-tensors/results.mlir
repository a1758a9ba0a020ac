// RUN: mlirjit opt %s --pipeline=bufferize-tensors | filecheck %s

// The caller may write to the result, so that is a copy of the constant.
// CHECK-LABEL: func private @table() -> memref<2xf32>
// CHECK: %[[GLOBAL:.*]] = memref.get_global
// CHECK: memref.copy %[[GLOBAL]], %[[COPY:.*]] :
// CHECK: return %[[COPY]]
func.func private @table() -> tensor<2xf32> {
  %t = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %t : tensor<2xf32>
}

// CHECK-LABEL: func @caller
// CHECK: linalg.exp {mlirjit.apart} ins(%{{.*}} : memref<2xf32>)
func.func @caller() -> tensor<2xf32> {
  %t = call @table() : () -> tensor<2xf32>
  %e = linalg.exp ins(%t : tensor<2xf32>) outs(%t : tensor<2xf32>) -> tensor<2xf32>
  return %e : tensor<2xf32>
}
