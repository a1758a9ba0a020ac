// RUN: mlirjit opt %s --pipeline=convert-enzyme-to-memref | filecheck %s

// CHECK-LABEL: func @cache
// CHECK-NOT: enzyme.
// CHECK: memref.store %arg0
// CHECK: cf.assert {{.*}} "pop on empty cache"
// CHECK: %[[TOP:.*]] = memref.load {{.*}} : memref<?xf64>
// CHECK: return %[[TOP]]
func.func @cache(%x: f64) -> f64 {
  %cache = "enzyme.init"() : () -> !enzyme.Cache<f64>
  "enzyme.push"(%cache, %x) : (!enzyme.Cache<f64>, f64) -> ()
  %top = "enzyme.pop"(%cache) : (!enzyme.Cache<f64>) -> f64
  return %top : f64
}
