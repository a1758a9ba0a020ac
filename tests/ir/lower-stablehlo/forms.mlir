// RUN: mlirjit opt %s --pipeline=lower-stablehlo | filecheck %s

// A loop that counts is an scf.for, and its counter is a number.
// CHECK-LABEL: func.func @counted
// CHECK-NOT: scf.while
// CHECK: scf.for
// CHECK: tensor.insert
func.func @counted(%x: tensor<9xi32>) -> tensor<9xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<9xi32>
  cond {
    %nine = stablehlo.constant dense<9> : tensor<i32>
    %more = stablehlo.compare LT, %i, %nine : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %item = stablehlo.reshape %i : (tensor<i32>) -> tensor<1xi32>
    %z = stablehlo.dynamic_update_slice %y, %item, %i
        : (tensor<9xi32>, tensor<1xi32>, tensor<i32>) -> tensor<9xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %z : tensor<i32>, tensor<9xi32>
  }
  return %r#1 : tensor<9xi32>
}

// -----
// RUN: mlirjit opt %s --pipeline=lower-stablehlo | filecheck %s

// A window as long as its axis, padded at one end, is a running total.
// CHECK-LABEL: func.func @running
// CHECK-NOT: linalg.generic
// CHECK: scf.for
// CHECK: arith.addf
func.func @running(%x: tensor<100xf32>, %start: tensor<f32>) -> tensor<100xf32> {
  %r = "stablehlo.reduce_window"(%x, %start) <{
    padding = dense<[[99, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 100>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<100xf32>, tensor<f32>) -> tensor<100xf32>
  return %r : tensor<100xf32>
}

// -----
// RUN: not mlirjit opt %s --pipeline=lower-stablehlo | filecheck %s

// CHECK: 'stablehlo.transpose' op needs distinct axes
func.func @twice(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.transpose %x, dims = [1, 1] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
