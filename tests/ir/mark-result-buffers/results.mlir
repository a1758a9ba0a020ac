// RUN: mlirjit opt %s --pipeline=mark-result-buffers | filecheck %s

// CHECK-LABEL: func.func @returns
// CHECK: memref.alloc() : memref<4xf32>
// CHECK: memref.alloc() {mlirjit.result = 1 : i64} : memref<2x2xf32>
func.func @returns(%x: f32) -> (f32, memref<4xf32>) {
  %scratch = memref.alloc() : memref<4xf32>
  %matrix = memref.alloc() : memref<2x2xf32>
  %flat = memref.collapse_shape %matrix [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  %other = func.call @is_called() : () -> memref<4xf32>
  return %x, %flat : f32, memref<4xf32>
}

// CHECK-LABEL: func.func @is_called
// CHECK-NOT: mlirjit.result
func.func @is_called() -> memref<4xf32> {
  %r = memref.alloc() : memref<4xf32>
  return %r : memref<4xf32>
}
