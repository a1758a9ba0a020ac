// RUN: mlirjit opt %s --pipeline=cse,canonicalize | filecheck %s

// Checks stay, and in order. Ops without effects are merged or dropped.
// CHECK-LABEL: func @effects
// CHECK-NEXT: "mlirjit.require"(%arg0, %arg1) <{message = "is {0}", status = 3 : i64}>
// CHECK-NEXT: "mlirjit.warn"(%arg0)
// CHECK-NEXT: "mlirjit.index"(%arg1, %arg1) <{axis = 0 : i64}>
// CHECK-NEXT: %[[CUT:.*]] = "mlirjit.constant"(%arg2)
// CHECK-NEXT: return %[[CUT]], %[[CUT]]
func.func @effects(%ok: i1, %i: index, %x: f64) -> (f64, f64) {
  %true = arith.constant true
  "mlirjit.require"(%true) {status = 3, message = "never"} : (i1) -> ()
  "mlirjit.require"(%ok, %i) {status = 3, message = "is {0}"} : (i1, index) -> ()
  "mlirjit.warn"(%ok) {message = "overflow"} : (i1) -> ()
  %checked = "mlirjit.index"(%i, %i) {axis = 0} : (index, index) -> index
  %unchecked = "mlirjit.index"(%i, %i) : (index, index) -> index
  %unused = "mlirjit.slope"(%x, %x) : (f64, f64) -> f64
  %a = "mlirjit.constant"(%x) : (f64) -> f64
  %b = "mlirjit.constant"(%x) : (f64) -> f64
  return %a, %b : f64, f64
}

// -----
// RUN: mlirjit opt %s --pipeline=inline | filecheck %s

// CHECK-LABEL: func @caller
// CHECK-NEXT: "mlirjit.require"(%arg0)
// CHECK-NEXT: return
func.func @caller(%ok: i1) {
  call @callee(%ok) : (i1) -> ()
  return
}
func.func private @callee(%ok: i1) {
  "mlirjit.require"(%ok) {status = 1, message = "no"} : (i1) -> ()
  return
}
