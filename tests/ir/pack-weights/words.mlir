// RUN: mlirjit opt %s --pipeline='func.func(linalg-generalize-named-ops),pack-weights' | filecheck %s

// Panels of 64 columns, with two terms in each word. The second is partly filled.
// CHECK: (d1 floordiv 64, d2 floordiv 2, d1 mod 64, d2 mod 2)
// CHECK: %[[PANELS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<2x16x64x2xbf16>) {{.*}}mlirjit.packed
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[PANELS]]
func.func @f(%x: tensor<?x32xbf16>, %y: tensor<?x100xf32>) -> tensor<?x100xf32> {
  %w = arith.constant dense_resource<mlirjit_weight_0> : tensor<32x100xbf16>
  %r = linalg.matmul ins(%x, %w : tensor<?x32xbf16>, tensor<32x100xbf16>)
      outs(%y : tensor<?x100xf32>) -> tensor<?x100xf32>
  return %r : tensor<?x100xf32>
}
