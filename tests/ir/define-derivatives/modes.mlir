// RUN: mlirjit opt %s --pipeline=declare-derivatives,define-derivatives,symbol-dce | filecheck %s

// CHECK-LABEL: func @reverse
// CHECK-NOT: call
// CHECK: math.cos %arg0
func.func private @sine(%x: f64) -> f64 {
  %y = math.sin %x : f64
  return %y : f64
}
func.func @reverse(%x: f64, %seed: f64) -> f64 {
  %dx = enzyme.autodiff @sine(%x, %seed) <{
    activity = [#enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  }> : (f64, f64) -> f64
  return %dx : f64
}

// -----
// RUN: mlirjit opt %s --pipeline=declare-derivatives,define-derivatives,symbol-dce,canonicalize | filecheck %s

// A custom rule: the sine is not differentiated, and the slope is the exponential.
// CHECK-LABEL: func @forward
// CHECK-NOT: {{math.cos|"mlirjit\.}}
// CHECK: math.exp %arg0
// CHECK-NOT: {{math.cos|"mlirjit\.}}
func.func private @ruled(%x: f64) -> f64 {
  %y = math.sin %x : f64
  %value = "mlirjit.constant"(%y) : (f64) -> f64
  %rule = math.exp %x : f64
  %zero = "mlirjit.slope"(%x, %rule) : (f64, f64) -> f64
  %sum = arith.addf %value, %zero : f64
  return %sum : f64
}
func.func @forward(%x: f64, %dx: f64) -> f64 {
  %dy = enzyme.fwddiff @ruled(%x, %dx) <{
    activity = [#enzyme.activity<enzyme_dup>],
    ret_activity = [#enzyme.activity<enzyme_dupnoneed>]
  }> : (f64, f64) -> f64
  return %dy : f64
}
