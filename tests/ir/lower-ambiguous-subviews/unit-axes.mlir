// RUN: mlirjit opt %s --pipeline=lower-ambiguous-subviews | filecheck %s

// CHECK-LABEL: func @ambiguous
// CHECK: memref.reinterpret_cast {{.*}} to memref<1x?xf32, strided<[?, ?], offset: ?>>
func.func @ambiguous(%m: memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>>, %n: index)
    -> memref<1x?xf32, strided<[?, ?], offset: ?>> {
  %v = memref.subview %m[0, 0, 0] [1, %n, 1] [1, 1, 1]
      : memref<?x?x?xf32, strided<[?, ?, ?], offset: ?>> to memref<1x?xf32, strided<[?, ?], offset: ?>>
  return %v : memref<1x?xf32, strided<[?, ?], offset: ?>>
}

// CHECK-LABEL: func @plain
// CHECK-NEXT: memref.subview
// CHECK-NEXT: return
func.func @plain(%m: memref<4x4xf32>) -> memref<4xf32, strided<[1]>> {
  %row = memref.subview %m[0, 0] [1, 4] [1, 1] : memref<4x4xf32> to memref<4xf32, strided<[1]>>
  return %row : memref<4xf32, strided<[1]>>
}
