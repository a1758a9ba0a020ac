// RUN: mlirjit opt %s --pipeline=expand-math | filecheck %s

// CHECK-LABEL: func @clamp
// CHECK-NEXT: %[[RAISED:.*]] = arith.maximumf %arg0, %arg1
// CHECK-NEXT: arith.minimumf %[[RAISED]], %arg2
func.func @clamp(%x: f32, %low: f32, %high: f32) -> f32 {
  %y = math.clampf %x to [%low, %high] : f32
  return %y : f32
}

// CHECK-LABEL: func @integer_power
// CHECK: math.powf %{{.*}} : f64
// CHECK: math.copysign
func.func @integer_power(%x: f32, %n: i32) -> f32 {
  %y = math.fpowi %x, %n : f32, i32
  return %y : f32
}

// CHECK-LABEL: func @floor_division
// CHECK-NOT: arith.floordivsi
// CHECK: arith.divsi
func.func @floor_division(%a: i32, %b: i32) -> i32 {
  %q = arith.floordivsi %a, %b : i32
  return %q : i32
}
