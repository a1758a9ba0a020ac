// RUN: mlirjit opt %s --pipeline=drop-memory-spaces | filecheck %s

// CHECK: memref.global @table : memref<2xf32> =
memref.global @table : memref<2xf32, 3> = uninitialized

// CHECK: func @cast(%arg0: memref<*xf32>) -> memref<*xf32>
// CHECK-NEXT: return %arg0
func.func @cast(%x: memref<*xf32, 1>) -> memref<*xf32, 2> {
  %r = memref.memory_space_cast %x : memref<*xf32, 1> to memref<*xf32, 2>
  return %r : memref<*xf32, 2>
}
