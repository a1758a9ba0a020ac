// RUN: mlirjit opt %s --pipeline=call-routines | filecheck %s

// CHECK: %[[DATA:.*]] = llvm.inttoptr
// CHECK: llvm.mlir.addressof @mlirjit.routine.numpy.partition
// CHECK: llvm.call %{{.*}}(%[[DATA]], %arg1)
// CHECK: llvm.mlir.addressof @tgamma
func.func @f(%values: memref<?xf64>, %x: f64) -> f64 {
  "mlirjit.routine"(%values, %x) {callee = "numpy.partition", written = array<i32: 0>} : (memref<?xf64>, f64) -> ()
  %y = "mlirjit.routine"(%x) {callee = "tgamma"} : (f64) -> f64
  return %y : f64
}
