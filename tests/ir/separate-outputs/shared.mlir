// RUN: mlirjit opt %s --pipeline=separate-outputs | filecheck %s

// CHECK: tensor.empty
// CHECK-NEXT: linalg.exp
// CHECK-NEXT: %[[OWN:.*]] = tensor.empty
// CHECK-NEXT: linalg.negf {{.*}} outs(%[[OWN]]
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %shared = tensor.empty() : tensor<8xf32>
  %a = linalg.exp ins(%x : tensor<8xf32>) outs(%shared : tensor<8xf32>) -> tensor<8xf32>
  %b = linalg.negf ins(%a : tensor<8xf32>) outs(%shared : tensor<8xf32>) -> tensor<8xf32>
  return %b : tensor<8xf32>
}
