// RUN: mlirjit opt %s --pipeline='func.func(linalg-generalize-named-ops),pack-weights,unpack-weights' | filecheck %s

// CHECK: %[[PLAIN:.*]] = linalg.generic {{.*}} ins(%{{.*}} : tensor<2x16x64x2xbf16>) outs(%{{.*}} : tensor<32x100xbf16>)
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[PLAIN]]
func.func @f(%x: tensor<?x32xbf16>, %y: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %w = arith.constant dense_resource<mlirjit_weight_0> : tensor<32x100xbf16>
  %r = linalg.matmul ins(%x, %w : tensor<?x32xbf16>, tensor<32x100xbf16>)
      outs(%y : tensor<?x100xf32>) -> tensor<?x100xf32>
  return %r : tensor<?x100xf32>
}
