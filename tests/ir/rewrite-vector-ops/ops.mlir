// RUN: mlirjit opt %s --pipeline=rewrite-vector-ops | filecheck %s
// RUN: mlirjit opt %s --pipeline='rewrite-vector-ops{match-upstream=true}' | filecheck %s --check-prefix=UPSTREAM

// CHECK-LABEL: func @sum
// CHECK: %[[START:.*]] = arith.constant -0.0
// CHECK: vector.reduction <add>, %arg0, %[[START]]
// UPSTREAM: vector.reduction <add>, %arg0 :
func.func @sum(%v: vector<4xf32>) -> f32 {
  %s = vector.reduction <add>, %v : vector<4xf32> into f32
  return %s : f32
}

// CHECK-LABEL: func @dynamic_row
// CHECK: %[[STACK:.*]] = memref.alloca() : memref<2x4xf32>
// CHECK: vector.transfer_write %arg0, %[[STACK]]
// CHECK: vector.transfer_read %[[STACK]][%arg1,
func.func @dynamic_row(%v: vector<2x4xf32>, %i: index) -> vector<4xf32> {
  %row = vector.extract %v[%i] : vector<4xf32> from vector<2x4xf32>
  return %row : vector<4xf32>
}
