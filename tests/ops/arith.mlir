// integers
// f(-11, 4) == -7, -15, -44, -2, 1073741821, -2, 1073741822, -3, -3, 1, 4, -11, -15, -176, -1, 268435455, 4, -11, -11, 4, False, 4
func.func @f(%a: i32, %b: i32) -> (i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i32) {
  %addi = arith.addi %a, %b : i32
  %subi = arith.subi %a, %b : i32
  %muli = arith.muli %a, %b : i32
  %divsi = arith.divsi %a, %b : i32
  %divui = arith.divui %a, %b : i32
  %ceildivsi = arith.ceildivsi %a, %b : i32
  %ceildivui = arith.ceildivui %a, %b : i32
  %floordivsi = arith.floordivsi %a, %b : i32
  %remsi = arith.remsi %a, %b : i32
  %remui = arith.remui %a, %b : i32
  %andi = arith.andi %a, %b : i32
  %ori = arith.ori %a, %b : i32
  %xori = arith.xori %a, %b : i32
  %shli = arith.shli %a, %b : i32
  %shrsi = arith.shrsi %a, %b : i32
  %shrui = arith.shrui %a, %b : i32
  %maxsi = arith.maxsi %a, %b : i32
  %maxui = arith.maxui %a, %b : i32
  %minsi = arith.minsi %a, %b : i32
  %minui = arith.minui %a, %b : i32
  %cmpi = arith.cmpi ult, %a, %b : i32
  %select = arith.select %cmpi, %a, %b : i32
  return %addi, %subi, %muli, %divsi, %divui, %ceildivsi, %ceildivui, %floordivsi, %remsi, %remui, %andi, %ori, %xori, %shli, %shrsi, %shrui, %maxsi, %maxui, %minsi, %minui, %cmpi, %select : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1, i32
}

// -----

// extended arithmetic and casts
// f(-100, 200.75, 300) == 56, True, 39, 95, -100, 156, 44, -100, 156, -100, 156, 200, -56, 200.75, 1128841216
func.func @f(%a: i8, %x: f32, %n: i32) -> (i8, i1, i8, i8, i32, i32, i8, index, index, f32, f32, i32, i8, f64, i32) {
  %sum, %carry = arith.addui_extended %a, %a : i8, i1
  %low, %high = arith.mulsi_extended %a, %a : i8
  %ulow, %uhigh = arith.mului_extended %a, %a : i8
  %extsi = arith.extsi %a : i8 to i32
  %extui = arith.extui %a : i8 to i32
  %trunci = arith.trunci %n : i32 to i8
  %index_cast = arith.index_cast %a : i8 to index
  %index_castui = arith.index_castui %a : i8 to index
  %sitofp = arith.sitofp %a : i8 to f32
  %uitofp = arith.uitofp %a : i8 to f32
  %fptosi = arith.fptosi %x : f32 to i32
  %fptoui = arith.fptoui %x : f32 to i8
  %extf = arith.extf %x : f32 to f64
  %bitcast = arith.bitcast %x : f32 to i32
  return %sum, %carry, %high, %uhigh, %extsi, %extui, %trunci, %index_cast, %index_castui, %sitofp, %uitofp, %fptosi, %fptoui, %extf, %bitcast : i8, i1, i8, i8, i32, i32, i8, index, index, f32, f32, i32, i8, f64, i32
}

// -----

// floats
// f(-7.5, 2, nan) == -5.5, -9.5, -15, -3.75, -1.5, nan, nan, -7.5, -7.5, 7.5, True
func.func @f(%a: f64, %b: f64, %nan: f64) -> (f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, i1) {
  %addf = arith.addf %a, %b : f64
  %subf = arith.subf %a, %b : f64
  %mulf = arith.mulf %a, %b : f64
  %divf = arith.divf %a, %b : f64
  %remf = arith.remf %a, %b : f64
  %maximumf = arith.maximumf %a, %nan : f64
  %minimumf = arith.minimumf %a, %nan : f64
  %maxnumf = arith.maxnumf %a, %nan : f64
  %minnumf = arith.minnumf %a, %nan : f64
  %negf = arith.negf %a : f64
  %cmpf = arith.cmpf ult, %a, %nan : f64
  return %addf, %subf, %mulf, %divf, %remf, %maximumf, %minimumf, %maxnumf, %minnumf, %negf, %cmpf : f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, i1
}

// -----

// rounding modes of a scalar: f16 has only the even numbers from 2048 to 4096
// f(2049) == 2048, 2048, 2050, 2048, 2050
// f(-2049.0) == -2048, -2050, -2048, -2048, -2050
// f(1e6) == inf, 65504, inf, 65504, inf
func.func @f(%x: f32) -> (f16, f16, f16, f16, f16) {
  %truncf = arith.truncf %x to_nearest_even : f32 to f16
  %truncf2 = arith.truncf %x downward : f32 to f16
  %truncf3 = arith.truncf %x upward : f32 to f16
  %truncf4 = arith.truncf %x toward_zero : f32 to f16
  %truncf5 = arith.truncf %x to_nearest_away : f32 to f16
  return %truncf, %truncf2, %truncf3, %truncf4, %truncf5 : f16, f16, f16, f16, f16
}

// -----

// rounding modes of a vector: bf16 has only the even numbers from 256 to 512
// f([257, -257, 259.5, 260]) == [256, -256, 260, 260], [256, -258, 258, 260], [258, -256, 260, 260], [256, -256, 258, 260], [258, -258, 260, 260]
func.func @f(%x: vector<4xf32>) -> (vector<4xf32>, vector<4xf32>, vector<4xf32>, vector<4xf32>, vector<4xf32>) {
  %to_nearest_even_bf16 = arith.truncf %x to_nearest_even : vector<4xf32> to vector<4xbf16>
  %to_nearest_even = arith.extf %to_nearest_even_bf16 : vector<4xbf16> to vector<4xf32>
  %downward_bf16 = arith.truncf %x downward : vector<4xf32> to vector<4xbf16>
  %downward = arith.extf %downward_bf16 : vector<4xbf16> to vector<4xf32>
  %upward_bf16 = arith.truncf %x upward : vector<4xf32> to vector<4xbf16>
  %upward = arith.extf %upward_bf16 : vector<4xbf16> to vector<4xf32>
  %toward_zero_bf16 = arith.truncf %x toward_zero : vector<4xf32> to vector<4xbf16>
  %toward_zero = arith.extf %toward_zero_bf16 : vector<4xbf16> to vector<4xf32>
  %to_nearest_away_bf16 = arith.truncf %x to_nearest_away : vector<4xf32> to vector<4xbf16>
  %to_nearest_away = arith.extf %to_nearest_away_bf16 : vector<4xbf16> to vector<4xf32>
  return %to_nearest_even, %downward, %upward, %toward_zero, %to_nearest_away : vector<4xf32>, vector<4xf32>, vector<4xf32>, vector<4xf32>, vector<4xf32>
}

// -----

// rounding modes of a format with no infinity: it has 1 and 1.125, and ends at 448
// f(1.0625) == 1.125, 1
// f(-1000.0) == -448, -448
func.func @f(%x: f32) -> (f32, f32) {
  %up = arith.truncf %x upward : f32 to f8E4M3FN
  %in = arith.truncf %x toward_zero : f32 to f8E4M3FN
  %extf = arith.extf %up : f8E4M3FN to f32
  %extf2 = arith.extf %in : f8E4M3FN to f32
  return %extf, %extf2 : f32, f32
}

// -----

// scaled conversions
// f(12, 4) == 3, 12
func.func @f(%x: f32, %s: f32) -> (f32, f32) {
  %scale = arith.truncf %s : f32 to f8E8M0FNU
  %small = arith.scaling_truncf %x, %scale : f32, f8E8M0FNU to f4E2M1FN
  %extf = arith.extf %small : f4E2M1FN to f32
  %scaling_extf = arith.scaling_extf %small, %scale : f4E2M1FN, f8E8M0FNU to f32
  return %extf, %scaling_extf : f32, f32
}

// -----

// elementwise ops on unranked tensors
// f([[1, -2, 3], [4, 5, -6]], [[1, 1, 1], [2, 2, 9]]) == [[2, -1, 4], [6, 7, 3]], [[2, 1, 4], [6, 7, 3]], [[False, True, False], [False, False, True]]
// f(2, 3) == 5, 5, True
// f(np.arange(4).reshape(2, 2).T, np.zeros((2, 2))) == [[0, 2], [1, 3]], [[0, 2], [1, 3]], np.zeros((2, 2))
// f([1, 2], [[1, 2]]) raises ValueError
// f([[1], [2]], [[1, 2]]) raises ValueError
func.func @f(%a: tensor<*xf32>, %b: tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xi1>) {
  %addf = arith.addf %a, %b : tensor<*xf32>
  %absf = math.absf %addf : tensor<*xf32>
  %cmpf = arith.cmpf olt, %a, %b : tensor<*xf32>
  return %addf, %absf, %cmpf : tensor<*xf32>, tensor<*xf32>, tensor<*xi1>
}

// -----

// an unranked tensor that is a strided slice
// f([1, 2, 3, 4]) == [-2, -4]
func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> attributes {no_inline} {
  %r = arith.negf %x : tensor<*xf32>
  return %r : tensor<*xf32>
}
func.func @f(%x: tensor<4xf32>) -> tensor<*xf32> {
  %odd = tensor.extract_slice %x[1] [2] [2] : tensor<4xf32> to tensor<2xf32>
  %unranked = tensor.cast %odd : tensor<2xf32> to tensor<*xf32>
  %call = func.call @negate(%unranked) : (tensor<*xf32>) -> tensor<*xf32>
  return %call : tensor<*xf32>
}
