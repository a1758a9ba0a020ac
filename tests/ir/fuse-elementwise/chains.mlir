// RUN: mlirjit opt %s --pipeline=convert-elementwise-to-linalg,fuse-elementwise | filecheck %s

// CHECK-LABEL: func @chain
// CHECK: linalg.generic
// CHECK-NOT: linalg.generic
// CHECK: math.sin
// CHECK-NEXT: math.exp
// CHECK-NOT: linalg.generic
func.func @chain(%x: tensor<?xf32>) -> tensor<?xf32> {
  %s = math.sin %x : tensor<?xf32>
  %e = math.exp %s : tensor<?xf32>
  return %e : tensor<?xf32>
}

// Fusion would compute the sine twice.
// CHECK-LABEL: func @two_users
// CHECK: math.sin
// CHECK-NOT: math.sin
func.func @two_users(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %s = math.sin %x : tensor<?xf32>
  %a = math.exp %s : tensor<?xf32>
  %b = math.log %s : tensor<?xf32>
  return %a, %b : tensor<?xf32>, tensor<?xf32>
}
