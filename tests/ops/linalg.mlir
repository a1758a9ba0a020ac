// elementwise ops of one operand
// f([0.5, 2.25]) == [0.46211716, 0.97802611], [0.25, 5.0625], [0.70710678, 1.5], [1.4142136, 0.66666667], [1, 2], [2, 0.44444444], [-0.5, -2.25], [-0.69314718, 0.81093022], [0, 2], [1, 3], [1.6487213, 9.4877358], [0.52049988, 0.99853728], [0.5, 2.25], [0.5, 2.25]
!t = tensor<2xf32>
func.func @f(%a: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %tanh = linalg.tanh ins(%a : !t) outs(%a : !t) -> !t
  %square = linalg.square ins(%a : !t) outs(%a : !t) -> !t
  %sqrt = linalg.sqrt ins(%a : !t) outs(%a : !t) -> !t
  %rsqrt = linalg.rsqrt ins(%a : !t) outs(%a : !t) -> !t
  %round = linalg.round ins(%a : !t) outs(%a : !t) -> !t
  %reciprocal = linalg.reciprocal ins(%a : !t) outs(%a : !t) -> !t
  %negf = linalg.negf ins(%a : !t) outs(%a : !t) -> !t
  %log = linalg.log ins(%a : !t) outs(%a : !t) -> !t
  %floor = linalg.floor ins(%a : !t) outs(%a : !t) -> !t
  %ceil = linalg.ceil ins(%a : !t) outs(%a : !t) -> !t
  %exp = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %erf = linalg.erf ins(%a : !t) outs(%a : !t) -> !t
  %abs = linalg.abs ins(%a : !t) outs(%a : !t) -> !t
  %copy = linalg.copy ins(%a : !t) outs(%a : !t) -> !t
  return %tanh, %square, %sqrt, %rsqrt, %round, %reciprocal, %negf, %log, %floor, %ceil, %exp, %erf, %abs, %copy : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}

// -----

// elementwise ops of several operands
// f([0.5, 2.25], [2, -1], [1, 0], [-2, 7], [2, 2]) == [2.5, 1.25], [-1.5, 3.25], [1, -2.25], [0.25, -2.25], [0.25, 0.44444444], [0.5, -1], [2, 2.25], [0.5, -1], [127, 3], [1.5, -3.25], [1, -2.25]
!t = tensor<2xf32>
func.func @f(%a: !t, %b: !t, %c: tensor<2xi1>, %n: tensor<2xi8>, %d: tensor<2xi8>) -> (!t, !t, !t, !t, !t, !t, !t, !t, tensor<2xi8>, !t, !t) {
  %add = linalg.add ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %sub = linalg.sub ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %mul = linalg.mul ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %div = linalg.div ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %powf = linalg.powf ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %min = linalg.min ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %max = linalg.max ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  %select = linalg.select ins(%c, %a, %b : tensor<2xi1>, !t, !t) outs(%a : !t) -> !t
  %div_unsigned = linalg.div_unsigned ins(%n, %d : tensor<2xi8>, tensor<2xi8>) outs(%n : tensor<2xi8>) -> tensor<2xi8>
  %elementwise = linalg.elementwise kind=#linalg.elementwise_kind<sub> ins(%b, %a : !t, !t) outs(%a : !t) -> !t
  %map = linalg.map { arith.mulf } ins(%a, %b : !t, !t) outs(%a : !t)
  return %add, %sub, %mul, %div, %powf, %min, %max, %select, %div_unsigned, %elementwise, %map : !t, !t, !t, !t, !t, !t, !t, !t, tensor<2xi8>, !t, !t
}

// -----

// structure
// f([[1, 2], [3, 5]], [10, 20], 7, [[0, 0, 0]], [0, 0]) == [7, 7], [[1, 3], [2, 5]], [[10, 10], [20, 20]], [14, 27], [[0.26894142, 0.73105858], [0.11920292, 0.88079708]], [[10, 20, 7]], [10, 20], [80, 140], [0, 1]
!m = tensor<2x2xf32>
!v = tensor<2xf32>
func.func @f(%m: !m, %v: !v, %k: f32, %tiles: tensor<1x3xf32>, %n: tensor<2xindex>) -> (!v, !m, !m, !v, !m, tensor<1x3xf32>, !v, !v, tensor<2xindex>) {
  %fill = linalg.fill ins(%k : f32) outs(%v : !v) -> !v
  %transpose = linalg.transpose ins(%m : !m) outs(%m : !m) permutation = [1, 0]
  %broadcast = linalg.broadcast ins(%v : !v) outs(%m : !m) dimensions = [1]
  %reduce = linalg.reduce { arith.addf } ins(%m : !m) outs(%v : !v) dimensions = [0]
  %softmax = linalg.softmax dimension(1) ins(%m : !m) outs(%m : !m) -> !m
  %pack = linalg.pack %v padding_value(%k : f32) inner_dims_pos = [0] inner_tiles = [3] into %tiles : !v -> tensor<1x3xf32>
  %unpack = linalg.unpack %pack inner_dims_pos = [0] inner_tiles = [3] into %fill : tensor<1x3xf32> -> !v
  %contract = linalg.contract indexing_maps = [affine_map<(i, k) -> (k, i)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>] ins(%m, %v : !m, !v) outs(%v : !v) -> !v
  %range = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%n : tensor<2xindex>) {
^bb0(%unused: index):
    %i = linalg.index 0 : index
    linalg.yield %i : index
  } -> tensor<2xindex>
  return %fill, %transpose, %broadcast, %reduce, %softmax, %pack, %unpack, %contract, %range : !v, !m, !m, !v, !m, tensor<1x3xf32>, !v, !v, tensor<2xindex>
}

// -----

// a linear congruential generator
// f(0, 10, 42, np.zeros((2, 2))) == [[2.5990937, 5.1684153], [0.20203001, 2.7713516]]
!m = tensor<2x2xf64>
func.func @f(%low: f64, %high: f64, %seed: i32, %m: !m) -> !m {
  %fill_rng_2d = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32) outs(%m : !m) -> !m
  return %fill_rng_2d : !m
}

// -----

// a convolution by Winograd's transforms, F(2, 3)
// f(np.arange(16).reshape(1, 4, 4, 1) % 7, np.arange(9).reshape(1, 3, 3, 1), np.zeros((1, 2, 2, 1))) == [[[[111], [112]], [[115], [88]]]]
!w = tensor<4x4x1x1xf32>
!x = tensor<4x4x1x1x1x1xf32>
func.func @f(%x: tensor<1x4x4x1xf32>, %w: tensor<1x3x3x1xf32>, %out: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  %w0 = tensor.empty() : !w
  %x0 = tensor.empty() : !x
  %u = linalg.winograd_filter_transform fmr(F_2_3) ins(%w : tensor<1x3x3x1xf32>) outs(%w0 : !w) -> !w
  %v = linalg.winograd_input_transform fmr(F_2_3) ins(%x : tensor<1x4x4x1xf32>) outs(%x0 : !x) -> !x
  %wide = linalg.broadcast ins(%u : !w) outs(%x0 : !x) dimensions = [4, 5]
  %product = arith.mulf %wide, %v : !x
  %winograd_output_transform = linalg.winograd_output_transform fmr(F_2_3) ins(%product : !x) outs(%out : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  return %winograd_output_transform : tensor<1x2x2x1xf32>
}

// -----

// products
// f(np.arange(3) % 7 - 2, np.arange(3) % 5 - 1, 1, np.arange(6).reshape(2, 3) % 7 - 2, np.arange(2) % 3, np.arange(6).reshape(3, 2) % 5 - 1, np.arange(4).reshape(2, 2) % 3, np.arange(12).reshape(2, 2, 3) % 7 - 2, np.arange(6).reshape(2, 3) % 5 - 1, np.arange(12).reshape(2, 3, 2) % 5 - 1, np.arange(8).reshape(2, 2, 2) % 3, np.arange(24).reshape(2, 3, 2, 2) % 7 - 2, np.arange(12).reshape(1, 3, 2, 2) % 5 - 1, np.arange(8).reshape(2, 1, 2, 2) % 3, np.arange(24).reshape(2, 1, 3, 2, 2) % 7 - 2, np.arange(24).reshape(2, 1, 3, 2, 2) % 5 - 1, np.arange(8).reshape(2, 1, 1, 2, 2) % 3, np.arange(6).reshape(2, 3) % 7 - 2, np.arange(6).reshape(3, 2) % 5 - 1, 1, -2, np.arange(4).reshape(2, 2) % 3, np.arange(12).reshape(2, 2, 3) % 7 - 2, np.arange(12).reshape(2, 3, 2) % 5 - 1, np.arange(8).reshape(2, 2, 2) % 3) == 3, [2, 3], [1, -1], [[1, -1], [12, 1]], [[2, 3], [5, 1]], [[1, -1], [3, 7]], [[[1, -1], [12, 1]], [[-2, 0], [0, 4]]], [[-2, -3], [12, 4]], [[[[3, 1], [24, -1]]], [[[-1, 10], [3, 1]]]], [[[[[3, 1], [24, -1]]]], [[[[9, 10], [0, 8]]]]], [[-14, -14], [15, 6]], [[[-14, -14], [15, 6]], [[-7, -8], [-1, 0]]]
func.func @f(%x3: tensor<3xf32>, %w3: tensor<3xf32>, %out: tensor<f32>, %x2x3: tensor<2x3xf32>, %out2: tensor<2xf32>, %w3x2: tensor<3x2xf32>, %out2x2: tensor<2x2xf32>, %x2x2x3: tensor<2x2x3xf32>, %w2x3: tensor<2x3xf32>, %w2x3x2: tensor<2x3x2xf32>, %out2x2x2: tensor<2x2x2xf32>, %x2x3x2x2: tensor<2x3x2x2xf32>, %w1x3x2x2: tensor<1x3x2x2xf32>, %out2x1x2x2: tensor<2x1x2x2xf32>, %x2x1x3x2x2: tensor<2x1x3x2x2xf32>, %w2x1x3x2x2: tensor<2x1x3x2x2xf32>, %out2x1x1x2x2: tensor<2x1x1x2x2xf32>, %x2x3_i8: tensor<2x3xi8>, %w3x2_i8: tensor<3x2xi8>, %x_zero: i32, %w_zero: i32, %out2x2_i32: tensor<2x2xi32>, %x2x2x3_i8: tensor<2x2x3xi8>, %w2x3x2_i8: tensor<2x3x2xi8>, %out2x2x2_i32: tensor<2x2x2xi32>) -> (tensor<f32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2x2xf32>, tensor<2x2xf32>, tensor<2x1x2x2xf32>, tensor<2x1x1x2x2xf32>, tensor<2x2xi32>, tensor<2x2x2xi32>) {
  %dot = linalg.dot ins(%x3, %w3 : tensor<3xf32>, tensor<3xf32>) outs(%out : tensor<f32>) -> tensor<f32>
  %matvec = linalg.matvec ins(%x2x3, %w3 : tensor<2x3xf32>, tensor<3xf32>) outs(%out2 : tensor<2xf32>) -> tensor<2xf32>
  %vecmat = linalg.vecmat ins(%x3, %w3x2 : tensor<3xf32>, tensor<3x2xf32>) outs(%out2 : tensor<2xf32>) -> tensor<2xf32>
  %matmul = linalg.matmul ins(%x2x3, %w3x2 : tensor<2x3xf32>, tensor<3x2xf32>) outs(%out2x2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %batch_matvec = linalg.batch_matvec ins(%x2x2x3, %w2x3 : tensor<2x2x3xf32>, tensor<2x3xf32>) outs(%out2x2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %batch_vecmat = linalg.batch_vecmat ins(%x2x3, %w2x3x2 : tensor<2x3xf32>, tensor<2x3x2xf32>) outs(%out2x2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %batch_matmul = linalg.batch_matmul ins(%x2x2x3, %w2x3x2 : tensor<2x2x3xf32>, tensor<2x3x2xf32>) outs(%out2x2x2 : tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %batch_reduce_matmul = linalg.batch_reduce_matmul ins(%x2x2x3, %w2x3x2 : tensor<2x2x3xf32>, tensor<2x3x2xf32>) outs(%out2x2 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %mmt4d = linalg.mmt4d ins(%x2x3x2x2, %w1x3x2x2 : tensor<2x3x2x2xf32>, tensor<1x3x2x2xf32>) outs(%out2x1x2x2 : tensor<2x1x2x2xf32>) -> tensor<2x1x2x2xf32>
  %batch_mmt4d = linalg.batch_mmt4d ins(%x2x1x3x2x2, %w2x1x3x2x2 : tensor<2x1x3x2x2xf32>, tensor<2x1x3x2x2xf32>) outs(%out2x1x1x2x2 : tensor<2x1x1x2x2xf32>) -> tensor<2x1x1x2x2xf32>
  %quantized_matmul = linalg.quantized_matmul ins(%x2x3_i8, %w3x2_i8, %x_zero, %w_zero : tensor<2x3xi8>, tensor<3x2xi8>, i32, i32) outs(%out2x2_i32 : tensor<2x2xi32>) -> tensor<2x2xi32>
  %quantized_batch_matmul = linalg.quantized_batch_matmul ins(%x2x2x3_i8, %w2x3x2_i8, %x_zero, %w_zero : tensor<2x2x3xi8>, tensor<2x3x2xi8>, i32, i32) outs(%out2x2x2_i32 : tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
  return %dot, %matvec, %vecmat, %matmul, %batch_matvec, %batch_vecmat, %batch_matmul, %batch_reduce_matmul, %mmt4d, %batch_mmt4d, %quantized_matmul, %quantized_batch_matmul : tensor<f32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2x2xf32>, tensor<2x2xf32>, tensor<2x1x2x2xf32>, tensor<2x1x1x2x2xf32>, tensor<2x2xi32>, tensor<2x2x2xi32>
}

// -----

// convolutions in one and three dimensions
// f(np.arange(3) % 7 - 2, np.arange(2) % 5 - 1, np.arange(2) % 3, np.arange(8).reshape(1, 4, 2) % 7 - 2, np.arange(8).reshape(2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 2, 2) % 3, np.arange(8).reshape(1, 2, 4) % 7 - 2, np.arange(12).reshape(2, 2, 3) % 7 - 2, np.arange(2).reshape(1, 1, 2) % 3, np.arange(32).reshape(1, 2, 2, 4, 2) % 7 - 2, np.arange(32).reshape(2, 2, 2, 2, 2) % 5 - 1, 1, -2, np.arange(4).reshape(1, 1, 1, 2, 2) % 3, np.arange(32).reshape(1, 2, 2, 4, 2) % 7 - 2, np.arange(32).reshape(2, 2, 2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 1, 2, 2) % 3, np.arange(32).reshape(1, 2, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 1, 2) % 3) == [2, 2], [[[1, 0], [15, 0]]], [[[10, 1], [0, -3]]], [[[22, 7]]], [[[[[0, 1], [-24, -22]]]]], [[[[[14, 16], [2, 5]]]]], [[[[[10, 25]]], [[[33, 19]]]]]
func.func @f(%x3: tensor<3xf32>, %w2: tensor<2xf32>, %out2: tensor<2xf32>, %x1x4x2: tensor<1x4x2xf32>, %w2x2x2: tensor<2x2x2xf32>, %out1x2x2: tensor<1x2x2xf32>, %x1x2x4: tensor<1x2x4xf32>, %x2x2x3: tensor<2x2x3xf32>, %out1x1x2: tensor<1x1x2xf32>, %x1x2x2x4x2_i8: tensor<1x2x2x4x2xi8>, %w2x2x2x2x2_i8: tensor<2x2x2x2x2xi8>, %x_zero: i32, %w_zero: i32, %out1x1x1x2x2_i32: tensor<1x1x1x2x2xi32>, %x1x2x2x4x2: tensor<1x2x2x4x2xf32>, %w2x2x2x2x2: tensor<2x2x2x2x2xf32>, %out1x1x1x2x2: tensor<1x1x1x2x2xf32>, %x1x2x2x2x4: tensor<1x2x2x2x4xf32>, %out1x2x1x1x2: tensor<1x2x1x1x2xf32>) -> (tensor<2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x1x2xf32>, tensor<1x1x1x2x2xi32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x1x2xf32>) {
  %conv_1d = linalg.conv_1d ins(%x3, %w2 : tensor<3xf32>, tensor<2xf32>) outs(%out2 : tensor<2xf32>) -> tensor<2xf32>
  %conv_1d_nwc_wcf = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2x2x2 : tensor<1x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %conv_1d_ncw_fcw = linalg.conv_1d_ncw_fcw {strides = dense<2> : tensor<1xi64>} ins(%x1x2x4, %w2x2x2 : tensor<1x2x4xf32>, tensor<2x2x2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %conv_3d = linalg.conv_3d ins(%x2x2x3, %w2x2x2 : tensor<2x2x3xf32>, tensor<2x2x2xf32>) outs(%out1x1x2 : tensor<1x1x2xf32>) -> tensor<1x1x2xf32>
  %conv_3d_ndhwc_dhwcf_q = linalg.conv_3d_ndhwc_dhwcf_q {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2_i8, %w2x2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x2x4x2xi8>, tensor<2x2x2x2x2xi8>, i32, i32) outs(%out1x1x1x2x2_i32 : tensor<1x1x1x2x2xi32>) -> tensor<1x1x1x2x2xi32>
  %conv_3d_ndhwc_dhwcf = linalg.conv_3d_ndhwc_dhwcf {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x1x1x2x2 : tensor<1x1x1x2x2xf32>) -> tensor<1x1x1x2x2xf32>
  %conv_3d_ncdhw_fcdhw = linalg.conv_3d_ncdhw_fcdhw {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x2x4, %w2x2x2x2x2 : tensor<1x2x2x2x4xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x2x1x1x2 : tensor<1x2x1x1x2xf32>) -> tensor<1x2x1x1x2xf32>
  return %conv_1d, %conv_1d_nwc_wcf, %conv_1d_ncw_fcw, %conv_3d, %conv_3d_ndhwc_dhwcf_q, %conv_3d_ndhwc_dhwcf, %conv_3d_ncdhw_fcdhw : tensor<2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x1x2xf32>, tensor<1x1x1x2x2xi32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x1x2xf32>
}

// -----

// convolutions in two dimensions
// f(np.arange(6).reshape(2, 3) % 7 - 2, np.arange(4).reshape(2, 2) % 5 - 1, np.arange(2).reshape(1, 2) % 3, np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(16).reshape(2, 2, 2, 2) % 5 - 1, 1, -2, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(16).reshape(2, 2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(16).reshape(1, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 2) % 3, np.arange(16).reshape(1, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 2) % 3) == [[7, 10]], [[[[-18, -25], [10, 6]]]], [[[[6, -3], [12, 6]]]], [[[[-18, -31], [5, 12]]]], [[[[3, -6], [4, 15]]]], [[[[6, -14]], [[-12, -20]]]], [[[[11, 1]], [[-3, -1]]]]
func.func @f(%x2x3: tensor<2x3xf32>, %w2x2: tensor<2x2xf32>, %out1x2: tensor<1x2xf32>, %x1x2x4x2_i8: tensor<1x2x4x2xi8>, %w2x2x2x2_i8: tensor<2x2x2x2xi8>, %x_zero: i32, %w_zero: i32, %out1x1x2x2_i32: tensor<1x1x2x2xi32>, %x1x2x4x2: tensor<1x2x4x2xf32>, %w2x2x2x2: tensor<2x2x2x2xf32>, %out1x1x2x2: tensor<1x1x2x2xf32>, %x1x2x2x4_i8: tensor<1x2x2x4xi8>, %out1x2x1x2_i32: tensor<1x2x1x2xi32>, %x1x2x2x4: tensor<1x2x2x4xf32>, %out1x2x1x2: tensor<1x2x1x2xf32>) -> (tensor<1x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x2x1x2xi32>, tensor<1x2x1x2xf32>) {
  %conv_2d = linalg.conv_2d ins(%x2x3, %w2x2 : tensor<2x3xf32>, tensor<2x2xf32>) outs(%out1x2 : tensor<1x2xf32>) -> tensor<1x2xf32>
  %conv_2d_nhwc_hwcf_q = linalg.conv_2d_nhwc_hwcf_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i8, %w2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%out1x1x2x2_i32 : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_hwcf = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2x2x2 : tensor<1x2x4x2xf32>, tensor<2x2x2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %conv_2d_nhwc_fhwc_q = linalg.conv_2d_nhwc_fhwc_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i8, %w2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%out1x1x2x2_i32 : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %conv_2d_nhwc_fhwc = linalg.conv_2d_nhwc_fhwc {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2x2x2 : tensor<1x2x4x2xf32>, tensor<2x2x2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %conv_2d_nchw_fchw_q = linalg.conv_2d_nchw_fchw_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x4_i8, %w2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x2x4xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%out1x2x1x2_i32 : tensor<1x2x1x2xi32>) -> tensor<1x2x1x2xi32>
  %conv_2d_nchw_fchw = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x4, %w2x2x2x2 : tensor<1x2x2x4xf32>, tensor<2x2x2x2xf32>) outs(%out1x2x1x2 : tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  return %conv_2d, %conv_2d_nhwc_hwcf_q, %conv_2d_nhwc_hwcf, %conv_2d_nhwc_fhwc_q, %conv_2d_nhwc_fhwc, %conv_2d_nchw_fchw_q, %conv_2d_nchw_fchw : tensor<1x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x2x1x2xi32>, tensor<1x2x1x2xf32>
}

// -----

// grouped convolutions
// f(np.arange(32).reshape(1, 2, 4, 2, 2) % 7 - 2, np.arange(32).reshape(2, 2, 2, 2, 2) % 5 - 1, 1, -2, np.arange(8).reshape(1, 1, 2, 2, 2) % 3, np.arange(32).reshape(1, 2, 4, 2, 2) % 7 - 2, np.arange(32).reshape(2, 2, 2, 2, 2) % 5 - 1, np.arange(8).reshape(1, 1, 2, 2, 2) % 3, np.arange(32).reshape(1, 2, 2, 2, 4) % 7 - 2, np.arange(8).reshape(1, 2, 2, 1, 2) % 3, np.arange(32).reshape(1, 2, 2, 2, 4) % 7 - 2, np.arange(8).reshape(1, 2, 2, 1, 2) % 3) == [[[[[-4, -7], [-8, 2]], [[4, -16], [-14, 12]]]]], [[[[[7, 8], [2, 11]], [[13, -3], [-6, 19]]]]], [[[[[6, -14]], [[-12, -20]]], [[[-19, 2]], [[-10, 23]]]]], [[[[[11, 1]], [[-3, -1]]], [[[-1, 2]], [[7, 22]]]]], [[[[[11, 1]], [[26, -2]]], [[[0, 26]], [[7, 22]]]]]
func.func @f(%x1x2x4x2x2_i8: tensor<1x2x4x2x2xi8>, %w2x2x2x2x2_i8: tensor<2x2x2x2x2xi8>, %x_zero: i32, %w_zero: i32, %out1x1x2x2x2_i32: tensor<1x1x2x2x2xi32>, %x1x2x4x2x2: tensor<1x2x4x2x2xf32>, %w2x2x2x2x2: tensor<2x2x2x2x2xf32>, %out1x1x2x2x2: tensor<1x1x2x2x2xf32>, %x1x2x2x2x4_i8: tensor<1x2x2x2x4xi8>, %out1x2x2x1x2_i32: tensor<1x2x2x1x2xi32>, %x1x2x2x2x4: tensor<1x2x2x2x4xf32>, %out1x2x2x1x2: tensor<1x2x2x1x2xf32>) -> (tensor<1x1x2x2x2xi32>, tensor<1x1x2x2x2xf32>, tensor<1x2x2x1x2xi32>, tensor<1x2x2x1x2xf32>, tensor<1x2x2x1x2xf32>) {
  %conv_2d_nhwgc_gfhwc_q = linalg.conv_2d_nhwgc_gfhwc_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2x2_i8, %w2x2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x4x2x2xi8>, tensor<2x2x2x2x2xi8>, i32, i32) outs(%out1x1x2x2x2_i32 : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %conv_2d_nhwgc_gfhwc = linalg.conv_2d_nhwgc_gfhwc {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2x2, %w2x2x2x2x2 : tensor<1x2x4x2x2xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x1x2x2x2 : tensor<1x1x2x2x2xf32>) -> tensor<1x1x2x2x2xf32>
  %conv_2d_ngchw_gfchw_q = linalg.conv_2d_ngchw_gfchw_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x2x4_i8, %w2x2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x2x2x4xi8>, tensor<2x2x2x2x2xi8>, i32, i32) outs(%out1x2x2x1x2_i32 : tensor<1x2x2x1x2xi32>) -> tensor<1x2x2x1x2xi32>
  %conv_2d_ngchw_gfchw = linalg.conv_2d_ngchw_gfchw {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x2x4, %w2x2x2x2x2 : tensor<1x2x2x2x4xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x2x2x1x2 : tensor<1x2x2x1x2xf32>) -> tensor<1x2x2x1x2xf32>
  %conv_2d_ngchw_fgchw = linalg.conv_2d_ngchw_fgchw {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x2x4, %w2x2x2x2x2 : tensor<1x2x2x2x4xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x2x2x1x2 : tensor<1x2x2x1x2xf32>) -> tensor<1x2x2x1x2xf32>
  return %conv_2d_nhwgc_gfhwc_q, %conv_2d_nhwgc_gfhwc, %conv_2d_ngchw_gfchw_q, %conv_2d_ngchw_gfchw, %conv_2d_ngchw_fgchw : tensor<1x1x2x2x2xi32>, tensor<1x1x2x2x2xf32>, tensor<1x2x2x1x2xi32>, tensor<1x2x2x1x2xf32>, tensor<1x2x2x1x2xf32>
}

// -----

// depthwise convolutions in one and three dimensions
// f(np.arange(32).reshape(1, 2, 2, 4, 2) % 7 - 2, np.arange(32).reshape(2, 2, 2, 2, 2) % 5 - 1, np.arange(8).reshape(1, 1, 1, 2, 2, 2) % 3, np.arange(16).reshape(2, 2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 1, 2, 2) % 3, np.arange(32).reshape(1, 2, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 1, 2) % 3, np.arange(8).reshape(1, 4, 2) % 7 - 2, np.arange(8).reshape(2, 2, 2) % 5 - 1, np.arange(8).reshape(1, 2, 2, 2) % 3, np.arange(4).reshape(2, 2) % 5 - 1, np.arange(4).reshape(1, 2, 2) % 3, np.arange(8).reshape(1, 2, 4) % 7 - 2) == [[[[[[8, 8], [8, 8]], [[10, 9], [-9, -1]]]]]], [[[[[7, 8], [20, -18]]]]], [[[[[11, 1]]], [[[1, 24]]]]], [[[[2, 1], [1, -1]], [[11, -2], [3, 5]]]], [[[2, 3], [4, -4]]], [[[2, 1], [10, 0]]]
func.func @f(%x1x2x2x4x2: tensor<1x2x2x4x2xf32>, %w2x2x2x2x2: tensor<2x2x2x2x2xf32>, %out1x1x1x2x2x2: tensor<1x1x1x2x2x2xf32>, %w2x2x2x2: tensor<2x2x2x2xf32>, %out1x1x1x2x2: tensor<1x1x1x2x2xf32>, %x1x2x2x2x4: tensor<1x2x2x2x4xf32>, %out1x2x1x1x2: tensor<1x2x1x1x2xf32>, %x1x4x2: tensor<1x4x2xf32>, %w2x2x2: tensor<2x2x2xf32>, %out1x2x2x2: tensor<1x2x2x2xf32>, %w2x2: tensor<2x2xf32>, %out1x2x2: tensor<1x2x2xf32>, %x1x2x4: tensor<1x2x4xf32>) -> (tensor<1x1x1x2x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x1x2xf32>, tensor<1x2x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>) {
  %depthwise_conv_3d_ndhwc_dhwcm = linalg.depthwise_conv_3d_ndhwc_dhwcm {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2x2x2xf32>) outs(%out1x1x1x2x2x2 : tensor<1x1x1x2x2x2xf32>) -> tensor<1x1x1x2x2x2xf32>
  %depthwise_conv_3d_ndhwc_dhwc = linalg.depthwise_conv_3d_ndhwc_dhwc {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2x2xf32>) outs(%out1x1x1x2x2 : tensor<1x1x1x2x2xf32>) -> tensor<1x1x1x2x2xf32>
  %depthwise_conv_3d_ncdhw_cdhw = linalg.depthwise_conv_3d_ncdhw_cdhw {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x2x4, %w2x2x2x2 : tensor<1x2x2x2x4xf32>, tensor<2x2x2x2xf32>) outs(%out1x2x1x1x2 : tensor<1x2x1x1x2xf32>) -> tensor<1x2x1x1x2xf32>
  %depthwise_conv_1d_nwc_wcm = linalg.depthwise_conv_1d_nwc_wcm {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2x2x2 : tensor<1x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x2x2x2 : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %depthwise_conv_1d_nwc_wc = linalg.depthwise_conv_1d_nwc_wc {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2x2 : tensor<1x4x2xf32>, tensor<2x2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %depthwise_conv_1d_ncw_cw = linalg.depthwise_conv_1d_ncw_cw {strides = dense<2> : tensor<1xi64>} ins(%x1x2x4, %w2x2 : tensor<1x2x4xf32>, tensor<2x2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  return %depthwise_conv_3d_ndhwc_dhwcm, %depthwise_conv_3d_ndhwc_dhwc, %depthwise_conv_3d_ncdhw_cdhw, %depthwise_conv_1d_nwc_wcm, %depthwise_conv_1d_nwc_wc, %depthwise_conv_1d_ncw_cw : tensor<1x1x1x2x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x1x2xf32>, tensor<1x2x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>
}

// -----

// depthwise convolutions in two dimensions
// f(np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(16).reshape(2, 2, 2, 2) % 5 - 1, 1, -2, np.arange(8).reshape(1, 1, 2, 2, 2) % 3, np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(16).reshape(2, 2, 2, 2) % 5 - 1, np.arange(8).reshape(1, 1, 2, 2, 2) % 3, np.arange(8).reshape(2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(8).reshape(2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(16).reshape(1, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 2) % 3) == [[[[[-16, -16], [0, -9]], [[16, 5], [-7, 4]]]]], [[[[[1, 0], [7, -3]], [[15, 3], [-4, 6]]]]], [[[[-16, -1], [16, -11]]]], [[[[-1, 5], [13, -9]]]], [[[[10, 1]], [[3, 0]]]]
func.func @f(%x1x2x4x2_i8: tensor<1x2x4x2xi8>, %w2x2x2x2_i8: tensor<2x2x2x2xi8>, %x_zero: i32, %w_zero: i32, %out1x1x2x2x2_i32: tensor<1x1x2x2x2xi32>, %x1x2x4x2: tensor<1x2x4x2xf32>, %w2x2x2x2: tensor<2x2x2x2xf32>, %out1x1x2x2x2: tensor<1x1x2x2x2xf32>, %w2x2x2_i8: tensor<2x2x2xi8>, %out1x1x2x2_i32: tensor<1x1x2x2xi32>, %w2x2x2: tensor<2x2x2xf32>, %out1x1x2x2: tensor<1x1x2x2xf32>, %x1x2x2x4: tensor<1x2x2x4xf32>, %out1x2x1x2: tensor<1x2x1x2xf32>) -> (tensor<1x1x2x2x2xi32>, tensor<1x1x2x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x2x1x2xf32>) {
  %depthwise_conv_2d_nhwc_hwcm_q = linalg.depthwise_conv_2d_nhwc_hwcm_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i8, %w2x2x2x2_i8, %x_zero, %w_zero : tensor<1x2x4x2xi8>, tensor<2x2x2x2xi8>, i32, i32) outs(%out1x1x2x2x2_i32 : tensor<1x1x2x2x2xi32>) -> tensor<1x1x2x2x2xi32>
  %depthwise_conv_2d_nhwc_hwcm = linalg.depthwise_conv_2d_nhwc_hwcm {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2x2x2 : tensor<1x2x4x2xf32>, tensor<2x2x2x2xf32>) outs(%out1x1x2x2x2 : tensor<1x1x2x2x2xf32>) -> tensor<1x1x2x2x2xf32>
  %depthwise_conv_2d_nhwc_hwc_q = linalg.depthwise_conv_2d_nhwc_hwc_q {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i8, %w2x2x2_i8, %x_zero, %w_zero : tensor<1x2x4x2xi8>, tensor<2x2x2xi8>, i32, i32) outs(%out1x1x2x2_i32 : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %depthwise_conv_2d_nhwc_hwc = linalg.depthwise_conv_2d_nhwc_hwc {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2x2 : tensor<1x2x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %depthwise_conv_2d_nchw_chw = linalg.depthwise_conv_2d_nchw_chw {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x4, %w2x2x2 : tensor<1x2x2x4xf32>, tensor<2x2x2xf32>) outs(%out1x2x1x2 : tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  return %depthwise_conv_2d_nhwc_hwcm_q, %depthwise_conv_2d_nhwc_hwcm, %depthwise_conv_2d_nhwc_hwc_q, %depthwise_conv_2d_nhwc_hwc, %depthwise_conv_2d_nchw_chw : tensor<1x1x2x2x2xi32>, tensor<1x1x2x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x2x1x2xf32>
}

// -----

// pooling in one dimension
// f(np.arange(8).reshape(1, 4, 2) % 7 - 2, np.arange(2) % 5 - 1, np.arange(4).reshape(1, 2, 2) % 3, np.arange(8).reshape(1, 4, 2) % 7 - 2, np.arange(2) % 5 - 1, np.arange(4).reshape(1, 2, 2) % 3, np.arange(8).reshape(1, 2, 4) % 7 - 2) == [[[-2, 1], [8, 1]]], [[[0, 1], [2, 0]]], [[[-2, -1], [2, -2]]], [[[-2, -1], [4, -2]]], [[[0, 1], [4, 3]]], [[[-3, 2], [7, 2]]], [[[0, 1], [3, 4]]]
func.func @f(%x1x4x2: tensor<1x4x2xf32>, %w2: tensor<2xf32>, %out1x2x2: tensor<1x2x2xf32>, %x1x4x2_i32: tensor<1x4x2xi32>, %w2_i32: tensor<2xi32>, %out1x2x2_i32: tensor<1x2x2xi32>, %x1x2x4: tensor<1x2x4xf32>) -> (tensor<1x2x2xf32>, tensor<1x2x2xi32>, tensor<1x2x2xf32>, tensor<1x2x2xi32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>) {
  %pooling_nwc_sum = linalg.pooling_nwc_sum {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2 : tensor<1x4x2xf32>, tensor<2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %pooling_nwc_min_unsigned = linalg.pooling_nwc_min_unsigned {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2_i32, %w2_i32 : tensor<1x4x2xi32>, tensor<2xi32>) outs(%out1x2x2_i32 : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_min = linalg.pooling_nwc_min {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2 : tensor<1x4x2xf32>, tensor<2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %pooling_nwc_max_unsigned = linalg.pooling_nwc_max_unsigned {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2_i32, %w2_i32 : tensor<1x4x2xi32>, tensor<2xi32>) outs(%out1x2x2_i32 : tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %pooling_nwc_max = linalg.pooling_nwc_max {strides = dense<2> : tensor<1xi64>} ins(%x1x4x2, %w2 : tensor<1x4x2xf32>, tensor<2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %pooling_ncw_sum = linalg.pooling_ncw_sum {strides = dense<2> : tensor<1xi64>} ins(%x1x2x4, %w2 : tensor<1x2x4xf32>, tensor<2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %pooling_ncw_max = linalg.pooling_ncw_max {strides = dense<2> : tensor<1xi64>} ins(%x1x2x4, %w2 : tensor<1x2x4xf32>, tensor<2xf32>) outs(%out1x2x2 : tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  return %pooling_nwc_sum, %pooling_nwc_min_unsigned, %pooling_nwc_min, %pooling_nwc_max_unsigned, %pooling_nwc_max, %pooling_ncw_sum, %pooling_ncw_max : tensor<1x2x2xf32>, tensor<1x2x2xi32>, tensor<1x2x2xf32>, tensor<1x2x2xi32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1x2x2xf32>
}

// -----

// pooling in two and three dimensions
// f(np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(4).reshape(2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(16).reshape(1, 2, 4, 2) % 7 - 2, np.arange(4).reshape(2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 2, 2) % 3, np.arange(32).reshape(1, 2, 2, 4, 2) % 7 - 2, np.arange(8).reshape(2, 2, 2) % 5 - 1, np.arange(4).reshape(1, 1, 1, 2, 2) % 3, np.arange(16).reshape(1, 2, 2, 4) % 7 - 2, np.arange(4).reshape(1, 2, 1, 2) % 3) == [[[[-2, 3], [9, 4]]]], [[[[0, 0], [2, 0]]]], [[[[-2, -1], [-2, -2]]]], [[[[-1, -1], [-2, -1]]]], [[[[1, 2], [4, 4]]]], [[[[[4, 13], [10, 2]]]]], [[[[[-2, -1], [-2, -2]]]]], [[[[[3, 4], [4, 4]]]]], [[[[2, 4]], [[8, 0]]]], [[[[3, 4]], [[4, 2]]]]
func.func @f(%x1x2x4x2: tensor<1x2x4x2xf32>, %w2x2: tensor<2x2xf32>, %out1x1x2x2: tensor<1x1x2x2xf32>, %x1x2x4x2_i32: tensor<1x2x4x2xi32>, %w2x2_i32: tensor<2x2xi32>, %out1x1x2x2_i32: tensor<1x1x2x2xi32>, %x1x2x2x4x2: tensor<1x2x2x4x2xf32>, %w2x2x2: tensor<2x2x2xf32>, %out1x1x1x2x2: tensor<1x1x1x2x2xf32>, %x1x2x2x4: tensor<1x2x2x4xf32>, %out1x2x1x2: tensor<1x2x1x2xf32>) -> (tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x2xf32>, tensor<1x2x1x2xf32>) {
  %pooling_nhwc_sum = linalg.pooling_nhwc_sum {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2 : tensor<1x2x4x2xf32>, tensor<2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %pooling_nhwc_min_unsigned = linalg.pooling_nhwc_min_unsigned {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i32, %w2x2_i32 : tensor<1x2x4x2xi32>, tensor<2x2xi32>) outs(%out1x1x2x2_i32 : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_min = linalg.pooling_nhwc_min {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2 : tensor<1x2x4x2xf32>, tensor<2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %pooling_nhwc_max_unsigned = linalg.pooling_nhwc_max_unsigned {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2_i32, %w2x2_i32 : tensor<1x2x4x2xi32>, tensor<2x2xi32>) outs(%out1x1x2x2_i32 : tensor<1x1x2x2xi32>) -> tensor<1x1x2x2xi32>
  %pooling_nhwc_max = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>} ins(%x1x2x4x2, %w2x2 : tensor<1x2x4x2xf32>, tensor<2x2xf32>) outs(%out1x1x2x2 : tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  %pooling_ndhwc_sum = linalg.pooling_ndhwc_sum {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x1x1x2x2 : tensor<1x1x1x2x2xf32>) -> tensor<1x1x1x2x2xf32>
  %pooling_ndhwc_min = linalg.pooling_ndhwc_min {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x1x1x2x2 : tensor<1x1x1x2x2xf32>) -> tensor<1x1x1x2x2xf32>
  %pooling_ndhwc_max = linalg.pooling_ndhwc_max {strides = dense<2> : tensor<3xi64>} ins(%x1x2x2x4x2, %w2x2x2 : tensor<1x2x2x4x2xf32>, tensor<2x2x2xf32>) outs(%out1x1x1x2x2 : tensor<1x1x1x2x2xf32>) -> tensor<1x1x1x2x2xf32>
  %pooling_nchw_sum = linalg.pooling_nchw_sum {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x4, %w2x2 : tensor<1x2x2x4xf32>, tensor<2x2xf32>) outs(%out1x2x1x2 : tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  %pooling_nchw_max = linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>} ins(%x1x2x2x4, %w2x2 : tensor<1x2x2x4xf32>, tensor<2x2xf32>) outs(%out1x2x1x2 : tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  return %pooling_nhwc_sum, %pooling_nhwc_min_unsigned, %pooling_nhwc_min, %pooling_nhwc_max_unsigned, %pooling_nhwc_max, %pooling_ndhwc_sum, %pooling_ndhwc_min, %pooling_ndhwc_max, %pooling_nchw_sum, %pooling_nchw_max : tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x2x2xi32>, tensor<1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x1x1x2x2xf32>, tensor<1x2x1x2xf32>, tensor<1x2x1x2xf32>
}
