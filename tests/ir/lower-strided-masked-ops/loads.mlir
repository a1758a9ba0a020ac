// RUN: mlirjit opt %s --pipeline=lower-strided-masked-ops | filecheck %s

// CHECK-LABEL: func @strided
// CHECK: %[[READ:.*]] = vector.transfer_read %arg0[%arg1], %{{.*}}, %arg2
// CHECK: arith.select %arg2, %[[READ]], %arg3
func.func @strided(%m: memref<?xf32, strided<[?]>>, %i: index, %mask: vector<4xi1>, %rest: vector<4xf32>) -> vector<4xf32> {
  %v = vector.maskedload %m[%i], %mask, %rest : memref<?xf32, strided<[?]>>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %v : vector<4xf32>
}

// CHECK-LABEL: func @contiguous
// CHECK-NEXT: vector.maskedload
func.func @contiguous(%m: memref<?xf32>, %i: index, %mask: vector<4xi1>, %rest: vector<4xf32>) -> vector<4xf32> {
  %v = vector.maskedload %m[%i], %mask, %rest : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %v : vector<4xf32>
}
