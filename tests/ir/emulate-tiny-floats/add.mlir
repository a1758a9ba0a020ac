// RUN: mlirjit opt %s --pipeline=emulate-tiny-floats | filecheck %s

// CHECK-LABEL: func @f
// CHECK-COUNT-2: call @_mlir_apfloat_convert
// CHECK: arith.addf %{{.*}} : f64
// CHECK: call @_mlir_apfloat_convert
// CHECK: arith.bitcast %{{.*}} : i8 to f8E4M3FN
func.func @f(%a: f8E4M3FN, %b: f8E4M3FN) -> f8E4M3FN {
  %sum = arith.addf %a, %b : f8E4M3FN
  return %sum : f8E4M3FN
}
