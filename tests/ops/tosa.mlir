// elementwise ops on floats
// f([0.5, 2.25], [2, -1]) == [0.46211716, 0.97802611], [0.47942554, 0.7780732], [0.87758256, -0.62817362], [0.62245933, 0.90465054], [1.4142136, 0.66666667], [2, 0.44444444], [-0.69314718, 0.81093022], [1.6487213, 9.4877358], [0.52049988, 0.99853728], [0, 2], [1, 3], [0.5, 2.25], [2.5, 1.25], [-1.5, 3.25], [0.25, 0.44444444], [0.5, -1], [2, 2.25], [2, 1], [1, -2.25], [-0.5, -2.25], [1, 0], [0, 2]
!t = tensor<2xf32>
!one = tensor<1xf32>
func.func @f(%a: !t, %b: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, tensor<2xi32>) {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %tanh = tosa.tanh %a : (!t) -> !t
  %sin = tosa.sin %a : (!t) -> !t
  %cos = tosa.cos %a : (!t) -> !t
  %sigmoid = tosa.sigmoid %a : (!t) -> !t
  %rsqrt = tosa.rsqrt %a : (!t) -> !t
  %reciprocal = tosa.reciprocal %a : (!t) -> !t
  %log = tosa.log %a : (!t) -> !t
  %exp = tosa.exp %a : (!t) -> !t
  %erf = tosa.erf %a : (!t) -> !t
  %floor = tosa.floor %a : (!t) -> !t
  %ceil = tosa.ceil %a : (!t) -> !t
  %identity = tosa.identity %a : (!t) -> !t
  %add = tosa.add %a, %b : (!t, !t) -> !t
  %sub = tosa.sub %a, %b : (!t, !t) -> !t
  %pow = tosa.pow %a, %b : (!t, !t) -> !t
  %minimum = tosa.minimum %a, %b : (!t, !t) -> !t
  %maximum = tosa.maximum %a, %b : (!t, !t) -> !t
  %abs = tosa.abs %b : (!t) -> !t
  %mul = tosa.mul %a, %b, %shift : (!t, !t, tensor<1xi8>) -> !t
  %negate = tosa.negate %a, %zero, %zero : (!t, !one, !one) -> !t
  %clamp = tosa.clamp %b {min_val = 0.0 : f32, max_val = 1.0 : f32} : (!t) -> !t
  %cast = tosa.cast %a : (!t) -> tensor<2xi32>
  return %tanh, %sin, %cos, %sigmoid, %rsqrt, %reciprocal, %log, %exp, %erf, %floor, %ceil, %identity, %add, %sub, %pow, %minimum, %maximum, %abs, %mul, %negate, %clamp, %cast : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, tensor<2xi32>
}

// -----

// elementwise ops on integers and booleans
// f([-11, 3], [2, 3], [1, 1], [0, 1]) == [-5, 1], [0, 3], [-9, 3], [-9, 0], [-44, 24], [1073741821, 0], [False, True], [False, False], [False, True], [0, 1], [1, 1], [1, 0], [-3, 0], [10, -4], [0, 30], [1, 0], [2, 3], [1], [0]
!t = tensor<2xi32>
!b = tensor<2xi1>
func.func @f(%a: !t, %b: !t, %p: !b, %q: !b) -> (!t, !t, !t, !t, !t, !t, !b, !b, !b, !b, !b, !b, !t, !t, !t, !b, !t, tensor<1xi1>, tensor<1xi1>) {
  %intdiv = tosa.intdiv %a, %b : (!t, !t) -> !t
  %bitwise_and = tosa.bitwise_and %a, %b : (!t, !t) -> !t
  %bitwise_or = tosa.bitwise_or %a, %b : (!t, !t) -> !t
  %bitwise_xor = tosa.bitwise_xor %a, %b : (!t, !t) -> !t
  %logical_left_shift = tosa.logical_left_shift %a, %b : (!t, !t) -> !t
  %logical_right_shift = tosa.logical_right_shift %a, %b : (!t, !t) -> !t
  %equal = tosa.equal %a, %b : (!t, !t) -> !b
  %greater = tosa.greater %a, %b : (!t, !t) -> !b
  %greater_equal = tosa.greater_equal %a, %b : (!t, !t) -> !b
  %logical_and = tosa.logical_and %p, %q : (!b, !b) -> !b
  %logical_or = tosa.logical_or %p, %q : (!b, !b) -> !b
  %logical_xor = tosa.logical_xor %p, %q : (!b, !b) -> !b
  %arithmetic_right_shift = tosa.arithmetic_right_shift %a, %b {round = true} : (!t, !t) -> !t
  %bitwise_not = tosa.bitwise_not %a : (!t) -> !t
  %clz = tosa.clz %a : (!t) -> !t
  %logical_not = tosa.logical_not %q : (!b) -> !b
  %select = tosa.select %q, %a, %b : (!b, !t, !t) -> !t
  %reduce_any = tosa.reduce_any %q {axis = 0 : i32} : (!b) -> tensor<1xi1>
  %reduce_all = tosa.reduce_all %q {axis = 0 : i32} : (!b) -> tensor<1xi1>
  return %intdiv, %bitwise_and, %bitwise_or, %bitwise_xor, %logical_left_shift, %logical_right_shift, %equal, %greater, %greater_equal, %logical_and, %logical_or, %logical_xor, %arithmetic_right_shift, %bitwise_not, %clz, %logical_not, %select, %reduce_any, %reduce_all : !t, !t, !t, !t, !t, !t, !b, !b, !b, !b, !b, !b, !t, !t, !t, !b, !t, tensor<1xi1>, tensor<1xi1>
}

// -----

// unsigned integers
// f([200, 3, 100], [2, 250, 100], [[[[200], [3]]]]) == [200, 250, 100], [2, 3, 100], [202, 253, 200], [True, False, False], [True, False, True], [200], [3], [47], 1, [200, 3, 100], [150, 5, 100], [200, 3, 100, 2, 250, 100], [[[[200]]]]
!t = tensor<3xui8>
!b = tensor<3xi1>
func.func @f(%a: !t, %b: !t, %image: tensor<1x1x2x1xui8>) -> (!t, !t, !t, !b, !b, tensor<1xui8>, tensor<1xui8>, tensor<1xui8>, tensor<i32>, !t, !t, tensor<6xui8>, tensor<1x1x1x1xui8>) {
  %maximum = tosa.maximum %a, %b : (!t, !t) -> !t
  %minimum = tosa.minimum %a, %b : (!t, !t) -> !t
  %add = tosa.add %a, %b : (!t, !t) -> !t
  %greater = tosa.greater %a, %b : (!t, !t) -> !b
  %greater_equal = tosa.greater_equal %a, %b : (!t, !t) -> !b
  %reduce_max = tosa.reduce_max %a {axis = 0 : i32} : (!t) -> tensor<1xui8>
  %reduce_min = tosa.reduce_min %a {axis = 0 : i32} : (!t) -> tensor<1xui8>
  %reduce_sum = tosa.reduce_sum %a {axis = 0 : i32} : (!t) -> tensor<1xui8>
  %argmax = tosa.argmax %b {axis = 0 : i32} : (!t) -> tensor<i32>
  %abs = tosa.abs %a : (!t) -> !t
  %clamp = tosa.clamp %a {min_val = 5 : ui8, max_val = 150 : ui8} : (!t) -> !t
  %concat = tosa.concat %a, %b {axis = 0 : i32} : (!t, !t) -> tensor<6xui8>
  %max_pool2d = tosa.max_pool2d %image {kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x1x2x1xui8>) -> tensor<1x1x1x1xui8>
  return %maximum, %minimum, %add, %greater, %greater_equal, %reduce_max, %reduce_min, %reduce_sum, %argmax, %abs, %clamp, %concat, %max_pool2d : !t, !t, !t, !b, !b, tensor<1xui8>, tensor<1xui8>, tensor<1xui8>, tensor<i32>, !t, !t, tensor<6xui8>, tensor<1x1x1x1xui8>
}

// -----

// reductions and layout
// f([[1, 5], [3, 2]], [9]) == [[4, 7]], [[3, 10]], [[1, 2]], [[3, 5]], [1, 0], [[5, 1], [2, 3]], [[1, 3], [5, 2]], [[1, 5, 3, 2]], [[5], [2]], [[1, 5], [3, 2], [1, 5], [3, 2]], [[9, 1, 5], [9, 3, 2], [9, 9, 9]]
!t = tensor<2x2xf32>
!s = !tosa.shape<2>
func.func @f(%a: !t, %fill: tensor<1xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>, tensor<1x2xf32>, tensor<1x2xf32>, tensor<2xi32>, !t, !t, tensor<1x4xf32>, tensor<2x1xf32>, tensor<4x2xf32>, tensor<3x3xf32>) {
  %row = tosa.const_shape {values = dense<[1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %start = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %size = tosa.const_shape {values = dense<[2, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %edges = tosa.const_shape {values = dense<[0, 1, 1, 0]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %reduce_sum = tosa.reduce_sum %a {axis = 0 : i32} : (!t) -> tensor<1x2xf32>
  %reduce_product = tosa.reduce_product %a {axis = 0 : i32} : (!t) -> tensor<1x2xf32>
  %reduce_min = tosa.reduce_min %a {axis = 0 : i32} : (!t) -> tensor<1x2xf32>
  %reduce_max = tosa.reduce_max %a {axis = 0 : i32} : (!t) -> tensor<1x2xf32>
  %argmax = tosa.argmax %a {axis = 1 : i32} : (!t) -> tensor<2xi32>
  %reverse = tosa.reverse %a {axis = 1 : i32} : (!t) -> !t
  %transpose = tosa.transpose %a {perms = array<i32: 1, 0>} : (!t) -> !t
  %reshape = tosa.reshape %a, %row : (!t, !s) -> tensor<1x4xf32>
  %slice = tosa.slice %a, %start, %size : (!t, !s, !s) -> tensor<2x1xf32>
  %tile = tosa.tile %a, %size : (!t, !s) -> tensor<4x2xf32>
  %pad = tosa.pad %a, %edges, %fill : (!t, !tosa.shape<4>, tensor<1xf32>) -> tensor<3x3xf32>
  return %reduce_sum, %reduce_product, %reduce_min, %reduce_max, %argmax, %reverse, %transpose, %reshape, %slice, %tile, %pad : tensor<1x2xf32>, tensor<1x2xf32>, tensor<1x2xf32>, tensor<1x2xf32>, tensor<2xi32>, !t, !t, tensor<1x4xf32>, tensor<2x1xf32>, tensor<4x2xf32>, tensor<3x3xf32>
}

// -----

// a tile with two dynamic axes
// f([[1, 2], [3, 4]]) == [[1, 2, 1, 2, 1, 2], [3, 4, 3, 4, 3, 4], [1, 2, 1, 2, 1, 2], [3, 4, 3, 4, 3, 4]]
!t = tensor<?x?xf32>
func.func @f(%a: !t) -> !t {
  %times = tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %tile = tosa.tile %a, %times : (!t, !tosa.shape<2>) -> !t
  return %tile : !t
}

// -----

// broadcasting to a tensor that is empty at run time
// f(np.zeros((0, 4)), [[1, 2, 3, 4]]) == np.zeros((0, 4))
// f([[1, 2, 3, 4]], np.ones((2, 4))) == [[2, 3, 4, 5], [2, 3, 4, 5]]
// f(np.ones((3, 4)), np.ones((2, 4))) raises ValueError
!t = tensor<?x4xf32>
func.func @f(%a: !t, %b: !t) -> !t {
  %add = tosa.add %a, %b : (!t, !t) -> !t
  return %add : !t
}

// -----

// lookups and scaling
// f([[[5], [6], [7]]], [[2, 0]], [[[1], [2]]], [-100, 7], np.arange(256) // 2, 101, 1073741824, 32) == [[[7], [5]]], [[[2], [6], [1]]], [14, 67], [-50, 4], 25
!t = tensor<1x3x1xf32>
!one = tensor<1xi8>
func.func @f(%x: !t, %at: tensor<1x2xi32>, %new: tensor<1x2x1xf32>, %n: tensor<2xi8>, %entries: tensor<256xi8>, %k: i32, %m: i32, %s: i8) -> (tensor<1x2x1xf32>, !t, tensor<2xi8>, tensor<2xi8>, i32) {
  %half = "tosa.const"() {values = dense<1073741824> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<31> : tensor<1xi8>} : () -> tensor<1xi8>
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %gather = tosa.gather %x, %at : (!t, tensor<1x2xi32>) -> tensor<1x2x1xf32>
  %scatter = tosa.scatter %x, %at, %new : (!t, tensor<1x2xi32>, tensor<1x2x1xf32>) -> !t
  %table = tosa.table %n, %entries : (tensor<2xi8>, tensor<256xi8>) -> tensor<2xi8>
  %rescale = tosa.rescale %n, %half, %shift, %zero, %zero {scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<2xi8>, tensor<1xi32>, !one, !one, !one) -> tensor<2xi8>
  %apply_scale = tosa.apply_scale %k, %m, %s {rounding_mode = SINGLE_ROUND} : (i32, i32, i8) -> i32
  return %gather, %scatter, %table, %rescale, %apply_scale : tensor<1x2x1xf32>, !t, tensor<2xi8>, tensor<2xi8>, i32
}

// -----

// convolutions, pooling and resizing
// f(np.arange(9).reshape(1, 3, 3, 1), np.arange(4).reshape(1, 2, 2, 1) - 1, np.arange(4).reshape(2, 2, 1, 1) - 1, [10], np.arange(8).reshape(1, 2, 2, 2, 1), np.arange(4).reshape(1, 2, 2)) == [[[[21], [23]], [[27], [29]]]], [[[[21], [23]], [[27], [29]]]], [[[[[150]]]]], [[[[11], [10], [10], [10]], [[9], [8], [10], [10]], [[9], [10], [8], [10]], [[11], [12], [12], [14]]]], [[[[4], [5]], [[7], [8]]]], [[[[2], [3]], [[5], [6]]]], [[[[-1], [-0.5], [0]], [[0], [0.5], [1]], [[1], [1.5], [2]]]], [[[2, 3], [6, 11]]]
!x = tensor<1x3x3x1xf32>
!w = tensor<1x2x2x1xf32>
!one = tensor<1xf32>
func.func @f(%x: !x, %w: !w, %d: tensor<2x2x1x1xf32>, %bias: !one, %cube: tensor<1x2x2x2x1xf32>, %m: tensor<1x2x2xf32>) -> (!w, !w, tensor<1x1x1x1x1xf32>, tensor<1x4x4x1xf32>, !w, !w, !x, tensor<1x2x2xf32>) {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %scale = tosa.const_shape {values = dense<[2, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<[0, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %conv2d = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>} : (!x, !w, !one, !one, !one) -> !w
  %depthwise_conv2d = tosa.depthwise_conv2d %x, %d, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>} : (!x, tensor<2x2x1x1xf32>, !one, !one, !one) -> !w
  %conv3d = tosa.conv3d %cube, %cube, %bias, %zero, %zero {acc_type = f32, pad = array<i64: 0, 0, 0, 0, 0, 0>, stride = array<i64: 1, 1, 1>, dilation = array<i64: 1, 1, 1>} : (tensor<1x2x2x2x1xf32>, tensor<1x2x2x2x1xf32>, !one, !one, !one) -> tensor<1x1x1x1x1xf32>
  %transpose_conv2d = tosa.transpose_conv2d %w, %w, %bias, %zero, %zero {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (!w, !w, !one, !one, !one) -> tensor<1x4x4x1xf32>
  %max_pool2d = tosa.max_pool2d %x {kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (!x) -> !w
  %avg_pool2d = tosa.avg_pool2d %x, %zero, %zero {acc_type = f32, kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (!x, !one, !one) -> !w
  %resize = tosa.resize %w, %scale, %none, %none {mode = BILINEAR} : (!w, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> !x
  %matmul = tosa.matmul %m, %m, %zero, %zero : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, !one, !one) -> tensor<1x2x2xf32>
  return %conv2d, %depthwise_conv2d, %conv3d, %transpose_conv2d, %max_pool2d, %avg_pool2d, %resize, %matmul : !w, !w, tensor<1x1x1x1x1xf32>, tensor<1x4x4x1xf32>, !w, !w, !x, tensor<1x2x2xf32>
}

// -----

// Fourier transforms
// f([[[0.125, 0.25, -0.0625, 0.5]]], [[[0.25, 0, 0.125, -0.0625]]]) == [[[0.8125, 0.25, -0.6875, 0.125]]], [[[0.3125, 0.375, 0.4375, -0.125]]], [[[0.8125, 0.1875, -0.6875]]], [[[0, 0.25, 0]]]
!t = tensor<1x1x4xf32>
!half = tensor<1x1x3xf32>
func.func @f(%a: !t, %b: !t) -> (!t, !t, !half, !half) {
  %re, %im = tosa.fft2d %a, %b {inverse = false} : (!t, !t) -> (!t, !t)
  %half_re, %half_im = tosa.rfft2d %a : (!t) -> (!half, !half)
  return %re, %im, %half_re, %half_im : !t, !t, !half, !half
}

// -----

// control flow and a variable
// f(3, 20, True) == 24, 3
// f(3, 20, False) == 24, 27
!t = tensor<i32>
tosa.variable @last = dense<0> : !t
func.func @f(%n: !t, %limit: !t, %flag: tensor<i1>) -> (!t, !t) {
  %r = tosa.while_loop (%a = %n) : (!t) -> !t {
    %less = tosa.greater %limit, %a : (!t, !t) -> tensor<i1>
    tosa.yield %less : tensor<i1>
  } do {
^bb0(%a: !t):
    %twice = tosa.add %a, %a : (!t, !t) -> !t
    tosa.yield %twice : !t
  }
  %chosen = tosa.cond_if %flag : tensor<i1> -> !t {
    tosa.yield %n : !t
  } else {
    tosa.yield %r : !t
  }
  %last = tosa.variable_read @last : !t
  tosa.variable_write @last, %chosen : !t
  %add = tosa.add %last, %chosen : (!t, !t) -> !t
  return %r, %add : !t, !t
}

// -----

// arithmetic on shapes
// f([1], np.arange(7)) == [1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], [1, 1, 1], [1, 1, 1, 1], [1], [1, 1, 1, 1, 1, 1, 1], [1, 1], [1, 1], [1, 1, 1], [1, 1, 1, 1], [1, 1]
!s = !tosa.shape<1>
func.func @f(%x: tensor<1xi8>, %seven: tensor<7xi8>) -> (tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>) {
  %b = tosa.const_shape {values = dense<[2]> : tensor<1xindex>} : () -> !tosa.shape<1>
  %one = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %a = tosa.dim %seven {axis = 0 : i32} : (tensor<7xi8>) -> !s
  %pair = tosa.concat_shape %a, %b : (!s, !s) -> !tosa.shape<2>
  %add = tosa.add_shape %a, %b : (!s, !s) -> !s
  %tile = tosa.tile %x, %add : (tensor<1xi8>, !s) -> tensor<?xi8>
  %sub = tosa.sub_shape %a, %b : (!s, !s) -> !s
  %tile2 = tosa.tile %x, %sub : (tensor<1xi8>, !s) -> tensor<?xi8>
  %mul = tosa.mul_shape %a, %b : (!s, !s) -> !s
  %tile3 = tosa.tile %x, %mul : (tensor<1xi8>, !s) -> tensor<?xi8>
  %div_floor = tosa.div_floor_shape %a, %b : (!s, !s) -> !s
  %tile4 = tosa.tile %x, %div_floor : (tensor<1xi8>, !s) -> tensor<?xi8>
  %div_ceil = tosa.div_ceil_shape %a, %b : (!s, !s) -> !s
  %tile5 = tosa.tile %x, %div_ceil : (tensor<1xi8>, !s) -> tensor<?xi8>
  %mod = tosa.mod_shape %a, %b : (!s, !s) -> !s
  %tile6 = tosa.tile %x, %mod : (tensor<1xi8>, !s) -> tensor<?xi8>
  %max = tosa.max_shape %a, %b : (!s, !s) -> !s
  %tile7 = tosa.tile %x, %max : (tensor<1xi8>, !s) -> tensor<?xi8>
  %min = tosa.min_shape %a, %b : (!s, !s) -> !s
  %tile8 = tosa.tile %x, %min : (tensor<1xi8>, !s) -> tensor<?xi8>
  %log2_floor = tosa.log2_floor_shape %a : (!s) -> !s
  %tile9 = tosa.tile %x, %log2_floor : (tensor<1xi8>, !s) -> tensor<?xi8>
  %log2_ceil = tosa.log2_ceil_shape %a : (!s) -> !s
  %tile10 = tosa.tile %x, %log2_ceil : (tensor<1xi8>, !s) -> tensor<?xi8>
  %exp2 = tosa.exp2_shape %b : (!s) -> !s
  %tile11 = tosa.tile %x, %exp2 : (tensor<1xi8>, !s) -> tensor<?xi8>
  %slice = tosa.slice_shape %pair, %one, %one : (!tosa.shape<2>, tensor<1xi32>, tensor<1xi32>) -> !s
  %tile12 = tosa.tile %x, %slice : (tensor<1xi8>, !s) -> tensor<?xi8>
  return %tile, %tile2, %tile3, %tile4, %tile5, %tile6, %tile7, %tile8, %tile9, %tile10, %tile11, %tile12 : tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>, tensor<?xi8>
}

// -----

// floats that are scaled by blocks
// f(np.arange(32).reshape(1, 1, 32) % 4 * 8) == [[[0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24, 0, 8, 16, 24]]], [[[7168]]]
!data = tensor<1x1x32xf4E2M1FN>
!scale = tensor<1x1x1xf8E8M0FNU>
!t = tensor<1x1x32xf32>
func.func @f(%x: !t) -> (!t, tensor<1x1x1xf32>) {
  %data, %scale = tosa.cast_to_block_scaled %x {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!t) -> (!data, !scale)
  %cast_from_block_scaled = tosa.cast_from_block_scaled %data, %scale {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!data, !scale) -> !t
  %matmul_t_block_scaled = tosa.matmul_t_block_scaled %data, %scale, %data, %scale {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (!data, !scale, !data, !scale) -> tensor<1x1x1xf32>
  return %cast_from_block_scaled, %matmul_t_block_scaled : !t, tensor<1x1x1xf32>
}

// -----

// a size that is known only at run time
// refused: tosa.dim
// because: the ops that take a shape need it to be constant
// error: needs sizes that are static
func.func @f(%x: tensor<?xi8>) -> tensor<?xi8> {
  %n = tosa.dim %x {axis = 0 : i32} : (tensor<?xi8>) -> !tosa.shape<1>
  %tile = tosa.tile %x, %n : (tensor<?xi8>, !tosa.shape<1>) -> tensor<?xi8>
  return %tile : tensor<?xi8>
}

// -----

// an unknown rank
// refused: tosa.add
// because: broadcasting needs the rank
// error: rank cannot be inferred
func.func @f(%x: tensor<*xf32>) -> tensor<*xf32> {
  %add = tosa.add %x, %x : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %add : tensor<*xf32>
}

// -----

// a custom op
// refused: tosa.custom
// because: only the backend that it names knows what it means
// error: tosa.custom
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %custom = tosa.custom %x {operator_name = "mine", domain_name = "here", implementation_attrs = ""} : (tensor<2xf32>) -> tensor<2xf32>
  return %custom : tensor<2xf32>
}

// -----

// a product of unsigned integers
// refused: tosa.mul
// because: tosa defines it for signed integers
// error: on unsigned integers
!t = tensor<2xui8>
func.func @f(%x: !t, %shift: tensor<1xi8>) -> tensor<2xi32> {
  %mul = tosa.mul %x, %x, %shift : (!t, !t, tensor<1xi8>) -> tensor<2xi32>
  return %mul : tensor<2xi32>
}

// -----

// a comparison and a selection that broadcast to an empty tensor
// f([1], []) == []
// f([2], [1, 3]) == [2, 3]
!t = tensor<?xf32>
func.func @f(%a: !t, %b: !t) -> !t {
  %larger = tosa.greater %a, %b : (!t, !t) -> tensor<?xi1>
  %select = tosa.select %larger, %a, %b : (tensor<?xi1>, !t, !t) -> !t
  return %select : !t
}
