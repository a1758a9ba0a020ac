// RUN: mlirjit opt %s --pipeline=check-shapes | filecheck %s

// CHECK-LABEL: func @operands
// CHECK: "mlirjit.require"{{.*}}"linalg.copy: size 0 of operand 1 is {0}, expected {1}"
// CHECK-NEXT: linalg.copy
func.func @operands(%a: memref<?xf32>, %b: memref<?xf32>) {
  linalg.copy ins(%a : memref<?xf32>) outs(%b : memref<?xf32>)
  return
}

// CHECK-LABEL: func @slice
// CHECK: "mlirjit.require"{{.*}}"tensor.extract_slice: index {0} is out of bounds for axis 0
func.func @slice(%t: tensor<8xf32>, %at: index) -> tensor<2xf32> {
  %s = tensor.extract_slice %t[%at] [2] [1] : tensor<8xf32> to tensor<2xf32>
  return %s : tensor<2xf32>
}

// CHECK-LABEL: func @static_or_safe
// CHECK-NOT: mlirjit.require
func.func @static_or_safe(%a: memref<4xf32>, %b: memref<4xf32>, %n: index) {
  linalg.copy ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  %m = memref.alloc(%n) {mlirjit.safe} : memref<?xf32>
  return
}
