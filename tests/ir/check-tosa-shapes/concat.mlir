// RUN: mlirjit opt %s --pipeline=check-tosa-shapes | filecheck %s

// CHECK: "mlirjit.require"{{.*}}"tosa.concat: size 1 is {0}, expected {1}"
// CHECK: = tosa.concat
func.func @f(%a: tensor<1x?xf32>, %b: tensor<1x?xf32>) -> tensor<2x?xf32> {
  %c = tosa.concat %a, %b {axis = 0 : i32} : (tensor<1x?xf32>, tensor<1x?xf32>) -> tensor<2x?xf32>
  return %c : tensor<2x?xf32>
}
