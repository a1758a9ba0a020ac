// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops | filecheck %s

// CHECK: arith.maximumf %{{.*}} : vector<{{[0-9]+}}xf32>
func.func @f(%x: memref<1x9x9x64xf32>, %window: memref<3x3xf32>, %out: memref<1x4x4x64xf32>) {
  linalg.pooling_nhwc_max {mlirjit.apart, strides = dense<2> : tensor<2xi64>}
      ins(%x, %window : memref<1x9x9x64xf32>, memref<3x3xf32>) outs(%out : memref<1x4x4x64xf32>)
  return
}
