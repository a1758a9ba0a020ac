// RUN: mlirjit opt %s --pipeline='func.func(linalg-generalize-named-ops),choose-layouts' | filecheck %s

// The result and its padding have their channels last, and only what is returned is transposed.
// CHECK-LABEL: func @f
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<1x6x6x16xf32>)
// CHECK: %[[PADDED:.*]] = tensor.pad %{{.*}} low[0, 1, 1, 0] high[0, 1, 1, 0]
// CHECK: linalg.generic {{.*}} ins(%[[PADDED]] : tensor<1x8x8x16xf32>) outs(%{{.*}} : tensor<1x16x8x8xf32>)
func.func @f(%x: tensor<1x3x8x8xf32>, %zero: f32) -> tensor<1x16x8x8xf32> {
  %w = arith.constant dense_resource<mlirjit_weight_0> : tensor<16x3x3x3xf32>
  %empty = tensor.empty() : tensor<1x16x6x6xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x3x8x8xf32>, tensor<16x3x3x3xf32>)
      outs(%empty : tensor<1x16x6x6xf32>) -> tensor<1x16x6x6xf32>
  %padded = tensor.pad %y low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %v: index):
    tensor.yield %zero : f32
  } : tensor<1x16x6x6xf32> to tensor<1x16x8x8xf32>
  return %padded : tensor<1x16x8x8xf32>
}
