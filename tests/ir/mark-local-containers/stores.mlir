// RUN: mlirjit opt %s --pipeline=mark-local-containers | filecheck %s

// CHECK-LABEL: func @local
// CHECK: memref.store {{.*}} {mlirjit.keeps, mlirjit.local}
func.func @local(%x: memref<4xf32>) {
  %box = memref.alloca() : memref<memref<4xf32>>
  memref.store %x, %box[] : memref<memref<4xf32>>
  return
}

// CHECK-LABEL: func @returned
// CHECK-NOT: mlirjit.keeps
func.func @returned(%x: memref<4xf32>) -> memref<memref<4xf32>> {
  %box = memref.alloc() : memref<memref<4xf32>>
  memref.store %x, %box[] : memref<memref<4xf32>>
  return %box : memref<memref<4xf32>>
}
