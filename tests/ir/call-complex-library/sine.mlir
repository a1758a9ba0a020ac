// RUN: mlirjit opt %s --pipeline=call-complex-library | filecheck %s

// CHECK-LABEL: func @f
// CHECK: arith.extf
// CHECK: call @csin(%{{.*}}) : (complex<f64>) -> complex<f64>
// CHECK: arith.truncf
func.func @f(%z: complex<f32>) -> complex<f32> {
  %s = complex.sin %z : complex<f32>
  return %s : complex<f32>
}
