// RUN: mlirjit opt %s --pipeline=check-divisions | filecheck %s

// CHECK-LABEL: func @signed
// CHECK: "mlirjit.require"{{.*}}integer division by zero", status = 4
// CHECK: "mlirjit.require"{{.*}}lowest integer by -1 overflows", status = 5
// CHECK-NEXT: arith.divsi
func.func @signed(%a: i32, %b: i32) -> i32 {
  %q = arith.divsi %a, %b : i32
  return %q : i32
}

// CHECK-LABEL: func @unsigned
// CHECK: "mlirjit.require"{{.*}}integer division by zero
// CHECK-NEXT: arith.remui
func.func @unsigned(%a: i32, %b: i32) -> i32 {
  %r = arith.remui %a, %b : i32
  return %r : i32
}

// CHECK-LABEL: func @constant
// CHECK-NOT: mlirjit.require
func.func @constant(%a: i32) -> i32 {
  %c3 = arith.constant 3 : i32
  %q = arith.divsi %a, %c3 : i32
  return %q : i32
}
