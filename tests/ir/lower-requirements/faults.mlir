// RUN: mlirjit opt %s --pipeline=lower-requirements | filecheck %s

// CHECK-LABEL: func @conditional
// CHECK: %[[FAILS:.*]] = arith.xori %arg0, %true
// CHECK-NEXT: scf.if %[[FAILS]] {
// CHECK: %[[SIZE:.*]] = arith.index_cast %arg1
// CHECK: llvm.call @mlirjit_fault(%{{.*}}, %{{.*}}, %[[SIZE]], %{{.*}})
func.func @conditional(%ok: i1, %n: index) {
  "mlirjit.require"(%ok, %n) {status = 3, message = "size {0}"} : (i1, index) -> () loc("k.py":7:5)
  return
}

// CHECK-LABEL: func @many_details
// CHECK-NOT: scf.if
// CHECK: llvm.call @mlirjit_alloc
// CHECK-COUNT-3: llvm.store %arg0
// CHECK: llvm.call @mlirjit_fault
func.func @many_details(%n: i64) {
  %false = arith.constant false
  "mlirjit.require"(%false, %n, %n, %n) {status = 9, message = "raised"} : (i1, i64, i64, i64) -> ()
  return
}

// CHECK: llvm.mlir.global {{.*}}("7:5:k.py\00size {0}\00")
