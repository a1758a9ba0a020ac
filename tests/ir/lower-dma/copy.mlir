// RUN: mlirjit opt %s --pipeline=lower-dma | filecheck %s

// CHECK: scf.for {{.*}} to %arg3
// CHECK: memref.load %arg0
// CHECK: memref.store {{.*}}, %arg1
// CHECK-NOT: memref.dma
func.func @copy(%x: memref<8xf32>, %y: memref<8xf32, 1>, %i: index, %n: index, %tag: memref<1xi32>) {
  memref.dma_start %x[%i], %y[%i], %n, %tag[%i] : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  memref.dma_wait %tag[%i], %n : memref<1xi32>
  return
}
