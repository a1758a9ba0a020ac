// RUN: mlirjit opt %s --pipeline=transpose-filters | filecheck %s

// CHECK: %[[FILTER:.*]] = linalg.generic {{.*}} ins(%arg1 : tensor<16x3xf32>) outs(%{{.*}} : tensor<3x16xf32>)
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[FILTER]]
func.func @f(%x: tensor<10x16xf32>, %w: tensor<16x3xf32>, %y: tensor<8x16xf32>) -> tensor<8x16xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, c, k) -> (i + k, c)>,
                                        affine_map<(i, c, k) -> (c, k)>, affine_map<(i, c, k) -> (i, c)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %w : tensor<10x16xf32>, tensor<16x3xf32>) outs(%y : tensor<8x16xf32>) {
  ^bb0(%a: f32, %b: f32, %total: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %total, %product : f32
    linalg.yield %sum : f32
  } -> tensor<8x16xf32>
  return %r : tensor<8x16xf32>
}
