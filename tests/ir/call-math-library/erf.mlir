// RUN: mlirjit opt %s --pipeline=call-math-library | filecheck %s

// CHECK-LABEL: func @f
// CHECK-NEXT: call @erff(%arg0)
// CHECK-NEXT: math.exp
func.func @f(%x: f32) -> f32 {
  %y = math.erf %x : f32
  %z = math.exp %y : f32
  return %z : f32
}
