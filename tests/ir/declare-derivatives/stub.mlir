// RUN: mlirjit opt %s --pipeline=declare-derivatives | filecheck %s

// CHECK-DAG: func.func private @[[STUB:[^(]*]]({{.*}}mlirjit.requested
// CHECK-DAG: call @[[STUB]](%arg0, %arg1)
// CHECK-NOT: enzyme.autodiff
func.func private @sine(%x: f64) -> f64 {
  %y = math.sin %x : f64
  return %y : f64
}
func.func @slope(%x: f64, %seed: f64) -> f64 {
  %dx = enzyme.autodiff @sine(%x, %seed) <{
    activity = [#enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  }> : (f64, f64) -> f64
  return %dx : f64
}
