// RUN: mlirjit opt %s --pipeline=fold-checks | filecheck %s

// CHECK-NOT: "passes"
// CHECK: "fails"
// CHECK-NEXT: "unknown"
func.func @f(%ok: i1) {
  %true = arith.constant true
  %false = arith.constant false
  "mlirjit.require"(%true) {status = 1, message = "passes"} : (i1) -> ()
  "mlirjit.require"(%false) {status = 1, message = "fails"} : (i1) -> ()
  "mlirjit.require"(%ok) {status = 1, message = "unknown"} : (i1) -> ()
  return
}
