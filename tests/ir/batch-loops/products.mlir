// RUN: mlirjit opt %s --pipeline=batch-loops | filecheck %s

// Each row's product with one matrix becomes a product of matrices.
// CHECK-LABEL: func.func @rows
// CHECK: linalg.generic {{.*}}iterator_types = ["parallel", "parallel", "reduction"]
// CHECK-NOT: linalg.matvec
func.func @rows(%w: memref<32x32xf32>, %x: memref<100x32xf32>, %y: memref<100x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  scf.parallel (%i) = (%c0) to (%c100) step (%c1) {
    %from = memref.subview %x[%i, 0] [1, 32] [1, 1] {mlirjit.safe}
        : memref<100x32xf32> to memref<32xf32, strided<[1], offset: ?>>
    %to = memref.subview %y[%i, 0] [1, 32] [1, 1] {mlirjit.safe}
        : memref<100x32xf32> to memref<32xf32, strided<[1], offset: ?>>
    linalg.matvec ins(%w, %from : memref<32x32xf32>, memref<32xf32, strided<[1], offset: ?>>)
        outs(%to : memref<32xf32, strided<[1], offset: ?>>)
  }
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=batch-loops | filecheck %s

// An iteration reads the row that the one before has written.
// CHECK-LABEL: func.func @recurrence
// CHECK: scf.for
// CHECK: linalg.matvec
func.func @recurrence(%w: memref<32x32xf32>, %x: memref<100x32xf32>) attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c99 = arith.constant 99 : index
  scf.for %i = %c0 to %c99 step %c1 {
    %next = arith.addi %i, %c1 : index
    %from = memref.subview %x[%i, 0] [1, 32] [1, 1] {mlirjit.safe}
        : memref<100x32xf32> to memref<32xf32, strided<[1], offset: ?>>
    %to = memref.subview %x[%next, 0] [1, 32] [1, 1] {mlirjit.safe}
        : memref<100x32xf32> to memref<32xf32, strided<[1], offset: ?>>
    linalg.matvec ins(%w, %from : memref<32x32xf32>, memref<32xf32, strided<[1], offset: ?>>)
        outs(%to : memref<32xf32, strided<[1], offset: ?>>)
  }
  return
}
