// RUN: mlirjit opt %s --pipeline=fold-padding | filecheck %s

// CHECK: %[[MIDDLE:.*]] = memref.subview %{{.*}}[1] [6] [1]
// CHECK: linalg.exp {{.*}} outs(%[[MIDDLE]]
// CHECK: linalg.fill {{.*}} memref<1xf32
// CHECK: linalg.fill {{.*}} memref<2xf32
// CHECK-NOT: memref.copy
func.func @f(%x: memref<6xf32>, %zero: f32, %out: memref<9xf32>) {
  %y = memref.alloc() : memref<6xf32>
  linalg.exp ins(%x : memref<6xf32>) outs(%y : memref<6xf32>)
  %padded = memref.alloc() : memref<9xf32>
  linalg.fill ins(%zero : f32) outs(%padded : memref<9xf32>)
  %middle = memref.subview %padded[1] [6] [1] : memref<9xf32> to memref<6xf32, strided<[1], offset: 1>>
  memref.copy %y, %middle : memref<6xf32> to memref<6xf32, strided<[1], offset: 1>>
  linalg.negf ins(%padded : memref<9xf32>) outs(%out : memref<9xf32>)
  return
}
