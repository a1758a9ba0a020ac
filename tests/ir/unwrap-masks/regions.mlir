// RUN: mlirjit opt %s --pipeline=unwrap-masks | filecheck %s

// CHECK-LABEL: func @read
// CHECK-NEXT: vector.transfer_read %arg0[%arg1], %arg2, %arg3
func.func @read(%m: memref<?xf32>, %i: index, %pad: f32, %mask: vector<4xi1>) -> vector<4xf32> {
  %v = vector.mask %mask { vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<4xf32> }
      : vector<4xi1> -> vector<4xf32>
  return %v : vector<4xf32>
}

// CHECK-LABEL: func @maximum
// CHECK: %[[LOWEST:.*]] = arith.constant dense<0xFF800000>
// CHECK: %[[LANES:.*]] = arith.select %arg1, %arg0, %[[LOWEST]]
// CHECK-NEXT: = vector.reduction <maximumf>, %[[LANES]]
func.func @maximum(%v: vector<4xf32>, %mask: vector<4xi1>) -> f32 {
  %m = vector.mask %mask { vector.reduction <maximumf>, %v : vector<4xf32> into f32 }
      : vector<4xi1> -> f32
  return %m : f32
}
