// RUN: mlirjit opt %s --pipeline=lower-dynamic-reshapes | filecheck %s

// CHECK-NOT: memref.expand_shape
// CHECK: memref.reinterpret_cast {{.*}} sizes: [%arg1, %arg2], strides: [%{{.*}}, 1]
func.func @f(%flat: memref<?xf32>, %rows: index, %columns: index) -> memref<?x?xf32> {
  %m = memref.expand_shape %flat [[0, 1]] output_shape [%rows, %columns] : memref<?xf32> into memref<?x?xf32>
  return %m : memref<?x?xf32>
}
