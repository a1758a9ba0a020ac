// RUN: mlirjit opt %s --pipeline=lower-tosa | filecheck %s

// A maximum starts at -inf, and not at the lowest finite number.
// CHECK-LABEL: func @maximum
// CHECK: %[[START:.*]] = arith.constant 0xFF800000 : f32
// CHECK: linalg.fill ins(%[[START]]
func.func @maximum(%x: tensor<8xf32>) -> tensor<1xf32> {
  %m = tosa.reduce_max %x {axis = 0 : i32} : (tensor<8xf32>) -> tensor<1xf32>
  return %m : tensor<1xf32>
}

// CHECK-LABEL: func @unsigned
// CHECK: arith.uitofp
func.func @unsigned(%x: tensor<8xui8>) -> tensor<8xf32> {
  %y = tosa.cast %x : (tensor<8xui8>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
