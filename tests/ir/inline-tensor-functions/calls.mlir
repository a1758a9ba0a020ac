// RUN: mlirjit opt %s --pipeline=inline-tensor-functions | filecheck %s

// CHECK-LABEL: func @caller
// CHECK-NEXT: math.exp %arg0
// CHECK-NEXT: call @on_scalars
func.func @caller(%t: tensor<4xf32>, %x: f32) -> (tensor<4xf32>, f32) {
  %a = call @on_tensors(%t) : (tensor<4xf32>) -> tensor<4xf32>
  %b = call @on_scalars(%x) : (f32) -> f32
  return %a, %b : tensor<4xf32>, f32
}
func.func private @on_tensors(%t: tensor<4xf32>) -> tensor<4xf32> {
  %e = math.exp %t : tensor<4xf32>
  return %e : tensor<4xf32>
}
func.func private @on_scalars(%x: f32) -> f32 { return %x : f32 }
