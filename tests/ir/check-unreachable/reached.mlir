// RUN: mlirjit opt %s --pipeline=check-unreachable | filecheck %s

// CHECK: "mlirjit.require"(%false)
// CHECK-NEXT: ub.unreachable
func.func @never() {
  ub.unreachable
}
