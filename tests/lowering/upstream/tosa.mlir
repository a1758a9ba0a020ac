// tosa mul widening constants
// f() == [10000]
func.func @f() -> tensor<1xi32> {
  %v1 = "tosa.const"() <{values = dense<[-100]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v2 = "tosa.const"() <{values = dense<[-100]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v3 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v4 = tosa.mul %v1, %v2, %v3  : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi32>
  return %v4 : tensor<1xi32>
}

// -----

// tosa cast constant bool
// f() == [1]
func.func @f() -> tensor<1xf32> {
  %v1 = "tosa.const"() <{values = dense<[true]> : tensor<1xi1>}> : () -> tensor<1xi1>
  %v2 = tosa.cast %v1  : (tensor<1xi1>) -> tensor<1xf32>
  return %v2 : tensor<1xf32>
}

// -----

// tosa add zero sign
// f([-0.0]) == [0]
func.func @f(%v1: tensor<1xf32>) -> tensor<1xf32> {
  %v2 = "tosa.const"() <{values = dense<[0.0]> : tensor<1xf32>}> : () -> tensor<1xf32>
  %v3 = tosa.add %v1, %v2  : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
  return %v3 : tensor<1xf32>
}

// -----

// tosa identity drops broadcast
// f([5.0]) == [5, 5, 5]
func.func @f(%v1: tensor<?xf32>) -> tensor<?xf32> {
  %v2 = "tosa.const"() <{values = dense<[0.0, 0.0, 0.0]> : tensor<3xf32>}> : () -> tensor<3xf32>
  %v3 = tosa.add %v1, %v2  : (tensor<?xf32>, tensor<3xf32>) -> tensor<?xf32>
  return %v3 : tensor<?xf32>
}

// -----

// tosa negate twice
// f([-128]) == [-127]
func.func @f(%v2: tensor<1xi8>) -> tensor<1xi8> {
  %v1 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v3 = tosa.negate %v2, %v1, %v1  : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi8>
  %v4 = tosa.negate %v3, %v1, %v1  : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi8>
  return %v4 : tensor<1xi8>
}

// -----

// tosa clamp is no op
// f([nan, 1]) == [-inf, 1]
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %r = tosa.clamp %x {min_val = 0xFF800000 : f32, max_val = 0x7F800000 : f32, nan_mode = IGNORE} : (tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// -----

// tosa resize negative offset
// f([[[[10], [20]]]]) == [[[[20], [20], [30], [40], [40]]]]
func.func @f(%v1: tensor<1x1x2x1xi8>) -> tensor<1x1x5x1xi32> {
  %v2 = tosa.const_shape {values = dense<[1, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %v3 = tosa.const_shape {values = dense<[0, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %v4 = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %v5 = tosa.resize %v1, %v2, %v3, %v4 {mode = BILINEAR} : (tensor<1x1x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x1x5x1xi32>
  return %v5 : tensor<1x1x5x1xi32>
}

// -----

// tosa depthwise 1x1 padded
// f([[[[3]]]], [[[[2]]]], [1]) == [[[[1]], [[7]]]]
func.func @f(%v1: tensor<1x1x1x1xi8>, %v2: tensor<1x1x1x1xi8>, %v3: tensor<1xi32>) -> tensor<1x2x1x1xi32> {
  %v4 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v5 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> tensor<1xi8>
  %v6 = tosa.depthwise_conv2d %v1, %v2, %v3, %v4, %v5 {acc_type = i32, pad = array<i64: 1, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>} : (tensor<1x1x1x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x1x1xi32>
  return %v6 : tensor<1x2x1x1xi32>
}

// -----

// tosa slice size minus one
// f([[1.0, 2.0, 3.0]]) == [[1, 2, 3, 0]]
func.func @f(%v1: tensor<1x3xf32>) -> tensor<1x4xf32> {
  %v2 = tosa.const_shape {values = dense<[0, 0, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %v3 = "tosa.const"() <{values = dense<[0.0]> : tensor<1xf32>}> : () -> tensor<1xf32>
  %v4 = tosa.pad %v1, %v2, %v3  : (tensor<1x3xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<1x5xf32>
  %v5 = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %v6 = tosa.const_shape {values = dense<[1, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %v7 = tosa.slice %v4, %v5, %v6  : (tensor<1x5xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4xf32>
  return %v7 : tensor<1x4xf32>
}

// -----

// tosa transpose changes type
// f([[1.0, 2.0, 3.0]]) == [[1, 2, 3]]
func.func @f(%v1: tensor<?x3xf32>) -> tensor<?x?xf32> {
  %v2 = tosa.transpose %v1 {perms = array<i32: 0, 1>} : (tensor<?x3xf32>) -> tensor<?x?xf32>
  return %v2 : tensor<?x?xf32>
}

// -----

// tosa max_pool2d ignores NaN unless the window has nothing else
// f([[[[nan], [nan], [nan], [-inf], [2.0], [nan]]]]) == [[[[nan], [nan], [2], [nan]]]]
func.func @f(%v1: tensor<1x1x6x1xf32>) -> tensor<1x1x4x1xf32> {
  %v2 = tosa.max_pool2d %v1 {kernel = array<i64: 1, 2>, pad = array<i64: 0, 0, 1, 1>, stride = array<i64: 1, 2>, nan_mode = IGNORE} : (tensor<1x1x6x1xf32>) -> tensor<1x1x4x1xf32>
  return %v2 : tensor<1x1x4x1xf32>
}

// -----

// tosa ops that share a location are mended each for itself
// f([-inf]) == [-inf], [-3.4028234663852886e38]
func.func @f(%v1: tensor<1xf32>) -> (tensor<1xf32>, tensor<1xf32>) {
  %v2 = tosa.concat %v1, %v1 {axis = 0 : i32} : (tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32> loc(unknown)
  %v3 = tosa.reduce_max %v2 {axis = 0 : i32} : (tensor<2xf32>) -> tensor<1xf32> loc(unknown)
  %v4 = arith.constant -3.40282347E+38 : f32
  %v5 = linalg.fill ins(%v4 : f32) outs(%v1 : tensor<1xf32>) -> tensor<1xf32> loc(unknown)
  return %v3, %v5 : tensor<1xf32>, tensor<1xf32>
}
