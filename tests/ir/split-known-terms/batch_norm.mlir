// RUN: mlirjit opt %s --pipeline=split-known-terms | filecheck %s

// The root is taken once for each channel, by an op that depends on the weight alone.
// CHECK: %[[SCALE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<16xf32>)
// CHECK: math.rsqrt
// CHECK: linalg.generic {{.*}}%[[SCALE]] : tensor<?x16xf32>
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
#each = affine_map<(n, c) -> (n, c)>
func.func @f(%x: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %variance = arith.constant dense_resource<mlirjit_weight_0> : tensor<16xf32>
  %y = linalg.generic {indexing_maps = [#each, affine_map<(n, c) -> (c)>, #each],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %variance : tensor<?x16xf32>, tensor<16xf32>) outs(%x : tensor<?x16xf32>) {
  ^bb0(%element: f32, %v: f32, %unused: f32):
    %scale = math.rsqrt %v : f32
    %scaled = arith.mulf %element, %scale : f32
    linalg.yield %scaled : f32
  } -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
