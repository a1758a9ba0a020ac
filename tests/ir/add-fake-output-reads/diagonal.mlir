// RUN: mlirjit opt %s --pipeline=add-fake-output-reads | filecheck %s

// CHECK-LABEL: func @diagonal
// CHECK: %[[BOTH:.*]] = builtin.unrealized_conversion_cast %in, %out {{.*}} {mlirjit.fake_read}
// CHECK: linalg.yield %[[BOTH]]
func.func @diagonal(%d: tensor<4xf32>, %m: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
                       iterator_types = ["parallel"]}
      ins(%d : tensor<4xf32>) outs(%m : tensor<4x4xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// CHECK-LABEL: func @whole
// CHECK-NOT: mlirjit.fake_read
func.func @whole(%d: tensor<4xf32>, %m: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%d : tensor<4xf32>) outs(%m : tensor<4xf32>) {
  ^bb0(%x: f32, %old: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}
