// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.require' op requires attribute 'message'
func.func @f(%ok: i1) {
  "mlirjit.require"(%ok) {status = 1} : (i1) -> ()
  return
}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.require' op has status 0, which is not a fault
func.func @f(%ok: i1) {
  "mlirjit.require"(%ok) {status = 0, message = ""} : (i1) -> ()
  return
}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.index' op operand #0 must be index
func.func @f(%i: i64, %n: index) {
  %at = "mlirjit.index"(%i, %n) : (i64, index) -> index
  return
}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.slope' op failed to verify that all of {value, slope, result} have same type
func.func @f(%x: f64, %y: f32) {
  %z = "mlirjit.slope"(%x, %y) : (f64, f32) -> f64
  return
}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.save' is not an attribute of the mlirjit dialect
func.func private @f() attributes {mlirjit.save}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.derivative' has the wrong value; expected: flat symbol reference
func.func private @f(f64) -> f64 attributes {mlirjit.derivative = "rule"}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.exact' is in the wrong place; it belongs on: arith.addi, arith.subi
func.func @f(%x: i64) {
  %y = arith.divsi %x, %x {mlirjit.exact} : i64
  return
}

// -----
// RUN: not mlirjit opt %s | filecheck %s

// CHECK: 'mlirjit.safe' is in the wrong place; it belongs on: an op
func.func private @f(f64 {mlirjit.safe})
