// RUN: mlirjit opt %s --pipeline=forward-copies | filecheck %s

// The op writes to the target if that is apart from its input. Only otherwise is there a copy.
// CHECK-LABEL: func @f
// CHECK: %[[OUT:.*]] = arith.select %{{.*}}, %arg1, %{{.*}} : memref<?xf32>
// CHECK: linalg.generic {{.*}} outs(%[[OUT]]
// CHECK: scf.if
// CHECK: call @
// CHECK-NOT: memref.copy
func.func @f(%x: memref<?xf32>, %out: memref<?xf32>, %n: index) {
  %temporary = memref.alloc(%n) : memref<?xf32>
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}
      ins(%x : memref<?xf32>) outs(%temporary : memref<?xf32>) attrs = {mlirjit.apart} {
  ^bb0(%element: f32, %unused: f32):
    %negated = arith.negf %element : f32
    linalg.yield %negated : f32
  }
  memref.copy %temporary, %out {mlirjit.safe} : memref<?xf32> to memref<?xf32>
  return
}
