// RUN: mlirjit opt %s --pipeline=lower-asserts | filecheck %s

// CHECK-NOT: cf.assert
// CHECK: scf.if
// CHECK: llvm.call @mlirjit_fault
// CHECK: llvm.mlir.global {{.*}}\00too large\00")
func.func @f(%ok: i1) {
  cf.assert %ok, "too large"
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=convert-func-to-llvm,convert-cf-to-llvm,lower-asserts | filecheck %s

// CHECK-NOT: llvm.call @{{puts|abort}}
// CHECK: llvm.call @mlirjit_fault
// CHECK: llvm.mlir.global {{.*}}\00lowered already\00")
func.func @f(%ok: i1) {
  cf.assert %ok, "lowered already"
  return
}
