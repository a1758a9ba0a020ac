// RUN: mlirjit opt %s --pipeline='lower-array-ops{in-python=true}' | filecheck %s
// RUN: mlirjit opt %s --pipeline='lower-array-ops{in-python=false}' | filecheck %s --check-prefix=ALONE

// CHECK-LABEL: @small
// CHECK-NOT: routine
// CHECK-NOT: memref.alloc(
func.func @small(%a: memref<3x3xf64>, %l: memref<3x3xf64>, %status: memref<i32>) {
  "mlirjit.cholesky"(%a, %l, %status) : (memref<3x3xf64>, memref<3x3xf64>, memref<i32>) -> ()
  return
}

// CHECK-LABEL: @any_size
// CHECK: lapack.dpotrf
// CHECK: numpy.sort.f8
// ALONE-NOT: routine
func.func @any_size(%a: memref<?x?xf64>, %l: memref<?x?xf64>, %status: memref<i32>) {
  "mlirjit.cholesky"(%a, %l, %status) : (memref<?x?xf64>, memref<?x?xf64>, memref<i32>) -> ()
  "mlirjit.sort"(%l) : (memref<?x?xf64>) -> ()
  return
}
