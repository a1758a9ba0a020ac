// integer instructions
// f(-22, 3) == -19, -25, -66, -7, -1, (2**32 - 22) // 3, (2**32 - 22) % 3, -176, -3, 2**29 - 3, -22 ^ 3, -22 & 3, -22 | 3, -22, True
func.func @f(%a: i32, %b: i32) -> (i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1) {
  %add = "llvm.add"(%a, %b) : (i32, i32) -> i32
  %sub = "llvm.sub"(%a, %b) : (i32, i32) -> i32
  %mul = "llvm.mul"(%a, %b) : (i32, i32) -> i32
  %sdiv = "llvm.sdiv"(%a, %b) : (i32, i32) -> i32
  %srem = "llvm.srem"(%a, %b) : (i32, i32) -> i32
  %udiv = "llvm.udiv"(%a, %b) : (i32, i32) -> i32
  %urem = "llvm.urem"(%a, %b) : (i32, i32) -> i32
  %shl = "llvm.shl"(%a, %b) : (i32, i32) -> i32
  %ashr = "llvm.ashr"(%a, %b) : (i32, i32) -> i32
  %lshr = "llvm.lshr"(%a, %b) : (i32, i32) -> i32
  %xor = "llvm.xor"(%a, %b) : (i32, i32) -> i32
  %and = "llvm.and"(%a, %b) : (i32, i32) -> i32
  %or = "llvm.or"(%a, %b) : (i32, i32) -> i32
  %freeze = "llvm.freeze"(%a) : (i32) -> i32
  %icmp = "llvm.icmp"(%a, %b) <{predicate = 8}> : (i32, i32) -> i1
  return %add, %sub, %mul, %sdiv, %srem, %udiv, %urem, %shl, %ashr, %lshr, %xor, %and, %or, %freeze, %icmp :
      i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i1
}

// -----

// float instructions and casts
// f(-7.5, 2.0, 1.0, -2, False) == -5.5, -9.5, -15, -3.75, -1.5, 7.5, True, 2, 1, -7.5, -7, 2, -2, 254, -2, 254, False, 0x3F800000
func.func @f(%x: f64, %y: f64, %h: f32, %n: i8, %c: i1) -> (f64, f64, f64, f64, f64, f64, i1, f64, f64, f32,
      i32, i32, f32, f32, i32, i32, i1, i32) {
  %fadd = "llvm.fadd"(%x, %y) : (f64, f64) -> f64
  %fsub = "llvm.fsub"(%x, %y) : (f64, f64) -> f64
  %fmul = "llvm.fmul"(%x, %y) : (f64, f64) -> f64
  %fdiv = "llvm.fdiv"(%x, %y) : (f64, f64) -> f64
  %frem = "llvm.frem"(%x, %y) : (f64, f64) -> f64
  %fneg = "llvm.fneg"(%x) : (f64) -> f64
  %fcmp = "llvm.fcmp"(%x, %y) <{predicate = 4}> : (f64, f64) -> i1
  %select = "llvm.select"(%c, %x, %y) : (i1, f64, f64) -> f64
  %fpext = "llvm.fpext"(%h) : (f32) -> f64
  %fptrunc = "llvm.fptrunc"(%x) : (f64) -> f32
  %fptosi = "llvm.fptosi"(%x) : (f64) -> i32
  %fptoui = "llvm.fptoui"(%y) : (f64) -> i32
  %sitofp = "llvm.sitofp"(%n) : (i8) -> f32
  %uitofp = "llvm.uitofp"(%n) : (i8) -> f32
  %sext = "llvm.sext"(%n) : (i8) -> i32
  %zext = "llvm.zext"(%n) : (i8) -> i32
  %trunc = "llvm.trunc"(%n) : (i8) -> i1
  %bitcast = "llvm.bitcast"(%h) : (f32) -> i32
  return %fadd, %fsub, %fmul, %fdiv, %frem, %fneg, %fcmp, %select, %fpext, %fptrunc, %fptosi, %fptoui,
      %sitofp, %uitofp, %sext, %zext, %trunc, %bitcast : f64, f64, f64, f64, f64, f64, i1, f64, f64, f32, i32,
      i32, f32, f32, i32, i32, i1, i32
}

// -----

// integer intrinsics
// f(-100, 100, 2, 0x01020304) == 100, 0b00100110, 0x04030201, 7, 2, 5, 9, 39, 100, -100, -100, 100, -1, 1, 127, -128, -1, 0, -128, -1, 0x01020304, False
func.func @f(%a: i8, %b: i8, %n: i8, %w: i32) -> (i8, i8, i32, i32, i32, i32, i8, i8, i8, i8, i8, i8, i8, i8,
      i8, i8, i8, i8, i8, i8, i32, i1) {
  %abs = "llvm.intr.abs"(%a) <{is_int_min_poison = false}> : (i8) -> i8
  %bitreverse = "llvm.intr.bitreverse"(%b) : (i8) -> i8
  %bswap = "llvm.intr.bswap"(%w) : (i32) -> i32
  %ctlz = "llvm.intr.ctlz"(%w) <{is_zero_poison = false}> : (i32) -> i32
  %cttz = "llvm.intr.cttz"(%w) <{is_zero_poison = false}> : (i32) -> i32
  %ctpop = "llvm.intr.ctpop"(%w) : (i32) -> i32
  %fshl = "llvm.intr.fshl"(%n, %b, %n) : (i8, i8, i8) -> i8
  %fshr = "llvm.intr.fshr"(%b, %a, %n) : (i8, i8, i8) -> i8
  %smax = "llvm.intr.smax"(%a, %b) : (i8, i8) -> i8
  %smin = "llvm.intr.smin"(%a, %b) : (i8, i8) -> i8
  %umax = "llvm.intr.umax"(%a, %b) : (i8, i8) -> i8
  %umin = "llvm.intr.umin"(%a, %b) : (i8, i8) -> i8
  %scmp = "llvm.intr.scmp"(%a, %b) : (i8, i8) -> i8
  %ucmp = "llvm.intr.ucmp"(%a, %b) : (i8, i8) -> i8
  %sadd_sat = "llvm.intr.sadd.sat"(%b, %b) : (i8, i8) -> i8
  %ssub_sat = "llvm.intr.ssub.sat"(%a, %b) : (i8, i8) -> i8
  %uadd_sat = "llvm.intr.uadd.sat"(%a, %b) : (i8, i8) -> i8
  %usub_sat = "llvm.intr.usub.sat"(%b, %a) : (i8, i8) -> i8
  %sshl_sat = "llvm.intr.sshl.sat"(%a, %n) : (i8, i8) -> i8
  %ushl_sat = "llvm.intr.ushl.sat"(%b, %n) : (i8, i8) -> i8
  %ssa_copy = "llvm.intr.ssa.copy"(%w) : (i32) -> i32
  %is_constant = "llvm.intr.is.constant"(%w) : (i32) -> i1
  return %abs, %bitreverse, %bswap, %ctlz, %cttz, %ctpop, %fshl, %fshr, %smax, %smin, %umax, %umin, %scmp,
      %ucmp, %sadd_sat, %ssub_sat, %uadd_sat, %usub_sat, %sshl_sat, %ushl_sat, %ssa_copy, %is_constant : i8,
      i8, i32, i32, i32, i32, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i8, i32, i1
}

// -----

// elementary functions
// f(0.5, 3.0, 3) == math.acos(0.5), math.asin(0.5), math.atan(0.5), math.cos(0.5), math.cosh(0.5), math.exp(0.5), math.exp2(0.5), math.log(0.5), math.log10(0.5), math.log2(0.5), math.sin(0.5), math.sinh(0.5), math.sqrt(0.5), math.tan(0.5), math.tanh(0.5), 1000, math.atan2(0.5, 3), 0.125, 27, 24
func.func @f(%x: f64, %y: f64, %n: i32) -> (f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64,
      f64, f64, f64, f64, f64, f64, f64) {
  %acos = "llvm.intr.acos"(%x) : (f64) -> f64
  %asin = "llvm.intr.asin"(%x) : (f64) -> f64
  %atan = "llvm.intr.atan"(%x) : (f64) -> f64
  %cos = "llvm.intr.cos"(%x) : (f64) -> f64
  %cosh = "llvm.intr.cosh"(%x) : (f64) -> f64
  %exp = "llvm.intr.exp"(%x) : (f64) -> f64
  %exp2 = "llvm.intr.exp2"(%x) : (f64) -> f64
  %log = "llvm.intr.log"(%x) : (f64) -> f64
  %log10 = "llvm.intr.log10"(%x) : (f64) -> f64
  %log2 = "llvm.intr.log2"(%x) : (f64) -> f64
  %sin = "llvm.intr.sin"(%x) : (f64) -> f64
  %sinh = "llvm.intr.sinh"(%x) : (f64) -> f64
  %sqrt = "llvm.intr.sqrt"(%x) : (f64) -> f64
  %tan = "llvm.intr.tan"(%x) : (f64) -> f64
  %tanh = "llvm.intr.tanh"(%x) : (f64) -> f64
  %exp10 = "llvm.intr.exp10"(%y) : (f64) -> f64
  %atan2 = "llvm.intr.atan2"(%x, %y) : (f64, f64) -> f64
  %pow = "llvm.intr.pow"(%x, %y) : (f64, f64) -> f64
  %powi = "llvm.intr.powi"(%y, %n) : (f64, i32) -> f64
  %ldexp = "llvm.intr.ldexp"(%y, %n) : (f64, i32) -> f64
  return %acos, %asin, %atan, %cos, %cosh, %exp, %exp2, %log, %log10, %log2, %sin, %sinh, %sqrt, %tan, %tanh,
      %exp10, %atan2, %pow, %powi, %ldexp : f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64,
      f64, f64, f64, f64, f64, f64, f64
}

// -----

// rounding and signs
// f(-2.5, 3.0, nan) == -2, -3, -2, -3, -2, -2, -2, 2.5, -2, -2, -3, -3, -3, -4.5, -10, nan, -2.5, 3, -2.5, True
func.func @f(%x: f64, %y: f64, %nan: f64) -> (f64, f64, f64, f64, f64, f64, f64, f64, i64, i64, i64, i64, f64,
      f64, f64, f64, f64, f64, f64, i1) {
  %ceil = "llvm.intr.ceil"(%x) : (f64) -> f64
  %floor = "llvm.intr.floor"(%x) : (f64) -> f64
  %trunc = "llvm.intr.trunc"(%x) : (f64) -> f64
  %round = "llvm.intr.round"(%x) : (f64) -> f64
  %roundeven = "llvm.intr.roundeven"(%x) : (f64) -> f64
  %rint = "llvm.intr.rint"(%x) : (f64) -> f64
  %nearbyint = "llvm.intr.nearbyint"(%x) : (f64) -> f64
  %fabs = "llvm.intr.fabs"(%x) : (f64) -> f64
  %lrint = "llvm.intr.lrint"(%x) : (f64) -> i64
  %llrint = "llvm.intr.llrint"(%x) : (f64) -> i64
  %lround = "llvm.intr.lround"(%x) : (f64) -> i64
  %llround = "llvm.intr.llround"(%x) : (f64) -> i64
  %copysign = "llvm.intr.copysign"(%y, %x) : (f64, f64) -> f64
  %fma = "llvm.intr.fma"(%x, %y, %y) : (f64, f64, f64) -> f64
  %fmuladd = "llvm.intr.fmuladd"(%x, %y, %x) : (f64, f64, f64) -> f64
  %maximum = "llvm.intr.maximum"(%x, %nan) : (f64, f64) -> f64
  %minimum = "llvm.intr.minimum"(%x, %y) : (f64, f64) -> f64
  %maxnum = "llvm.intr.maxnum"(%nan, %y) : (f64, f64) -> f64
  %minnum = "llvm.intr.minnum"(%x, %nan) : (f64, f64) -> f64
  %is_fpclass = "llvm.intr.is.fpclass"(%nan) <{bit = 3 : i32}> : (f64) -> i1
  return %ceil, %floor, %trunc, %round, %roundeven, %rint, %nearbyint, %fabs, %lrint, %llrint, %lround,
      %llround, %copysign, %fma, %fmuladd, %maximum, %minimum, %maxnum, %minnum, %is_fpclass : f64, f64, f64,
      f64, f64, f64, f64, f64, i64, i64, i64, i64, f64, f64, f64, f64, f64, f64, f64, i1
}

// -----

// reductions of vectors
// f([6, -3, 14, 7], [1, -2, 3, 4], [1, nan, 3, 4], 2.0) == 24, -1764, 4, -1, 6 ^ -3 ^ 14 ^ 7, 14, -3, -3, 6, 8, -48, 4, 1, nan, -2
!ints = vector<4xi32>
!floats = vector<4xf32>
func.func @f(%a: !ints, %x: !floats, %n: !floats, %s: f32) -> (i32, i32, i32, i32, i32, i32, i32, i32, i32,
      f32, f32, f32, f32, f32, f32) {
  %vector_reduce_add = "llvm.intr.vector.reduce.add"(%a) : (!ints) -> i32
  %vector_reduce_mul = "llvm.intr.vector.reduce.mul"(%a) : (!ints) -> i32
  %vector_reduce_and = "llvm.intr.vector.reduce.and"(%a) : (!ints) -> i32
  %vector_reduce_or = "llvm.intr.vector.reduce.or"(%a) : (!ints) -> i32
  %vector_reduce_xor = "llvm.intr.vector.reduce.xor"(%a) : (!ints) -> i32
  %vector_reduce_smax = "llvm.intr.vector.reduce.smax"(%a) : (!ints) -> i32
  %vector_reduce_smin = "llvm.intr.vector.reduce.smin"(%a) : (!ints) -> i32
  %vector_reduce_umax = "llvm.intr.vector.reduce.umax"(%a) : (!ints) -> i32
  %vector_reduce_umin = "llvm.intr.vector.reduce.umin"(%a) : (!ints) -> i32
  %vector_reduce_fadd = "llvm.intr.vector.reduce.fadd"(%s, %x) : (f32, !floats) -> f32
  %vector_reduce_fmul = "llvm.intr.vector.reduce.fmul"(%s, %x) : (f32, !floats) -> f32
  %vector_reduce_fmax = "llvm.intr.vector.reduce.fmax"(%n) : (!floats) -> f32
  %vector_reduce_fmin = "llvm.intr.vector.reduce.fmin"(%n) : (!floats) -> f32
  %vector_reduce_fmaximum = "llvm.intr.vector.reduce.fmaximum"(%n) : (!floats) -> f32
  %vector_reduce_fminimum = "llvm.intr.vector.reduce.fminimum"(%x) : (!floats) -> f32
  return %vector_reduce_add, %vector_reduce_mul, %vector_reduce_and, %vector_reduce_or, %vector_reduce_xor,
      %vector_reduce_smax, %vector_reduce_smin, %vector_reduce_umax, %vector_reduce_umin, %vector_reduce_fadd,
      %vector_reduce_fmul, %vector_reduce_fmax, %vector_reduce_fmin, %vector_reduce_fmaximum,
      %vector_reduce_fminimum : i32, i32, i32, i32, i32, i32, i32, i32, i32, f32, f32, f32, f32, f32, f32
}

// -----

// moving the lanes of vectors
// f([1, 2, 3, 4], [5, 6, 7, 8], [8, 9], 2, 5) == 3, [1, 2, 5, 4], [8, 1], [3, 4], [1, 2, 8, 9], [8, 8, 9, 9], [0, 1, 2, 3], [True, True, True, False]
!ints = vector<4xi32>
func.func @f(%a: !ints, %b: !ints, %h: vector<2xi32>, %i: i32, %n: i32) -> (i32, !ints, vector<2xi32>,
      vector<2xi32>, !ints, !ints, !ints, vector<4xi1>) {
  %extractelement = "llvm.extractelement"(%a, %i) : (!ints, i32) -> i32
  %insertelement = "llvm.insertelement"(%a, %n, %i) : (!ints, i32, i32) -> !ints
  %shufflevector = "llvm.shufflevector"(%a, %b) <{mask = array<i32: 7, 0>}> : (!ints, !ints) -> vector<2xi32>
  %vector_extract = "llvm.intr.vector.extract"(%a) <{pos = 2}> : (!ints) -> vector<2xi32>
  %vector_insert = "llvm.intr.vector.insert"(%a, %h) <{pos = 2}> : (!ints, vector<2xi32>) -> !ints
  %vector_interleave2 = "llvm.intr.vector.interleave2"(%h, %h) : (vector<2xi32>, vector<2xi32>) -> !ints
  %stepvector = "llvm.intr.stepvector"() : () -> !ints
  %get_active_lane_mask = "llvm.intr.get.active.lane.mask"(%i, %n) : (i32, i32) -> vector<4xi1>
  return %extractelement, %insertelement, %shufflevector, %vector_extract, %vector_insert,
      %vector_interleave2, %stepvector, %get_active_lane_mask : i32, !ints, vector<2xi32>, vector<2xi32>,
      !ints, !ints, !ints, vector<4xi1>
}

// -----

// vector predication, in reductions
// f([6, 99, -3, 99], [3, nan, -2, 99], 7, 2.0, [1, 0, 1, 1], 3) == 10, -126, 4, -1, 7 ^ 6 ^ -3, 7, -3, -3, 6, 3, -12, 3, -2
!ints = vector<4xi32>
!floats = vector<4xf32>
!mask = vector<4xi1>
func.func @f(%a: !ints, %x: !floats, %i: i32, %s: f32, %m: !mask, %n: i32) -> (i32, i32, i32, i32, i32, i32,
      i32, i32, i32, f32, f32, f32, f32) {
  %vp_reduce_add = "llvm.intr.vp.reduce.add"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_mul = "llvm.intr.vp.reduce.mul"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_and = "llvm.intr.vp.reduce.and"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_or = "llvm.intr.vp.reduce.or"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_xor = "llvm.intr.vp.reduce.xor"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_smax = "llvm.intr.vp.reduce.smax"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_smin = "llvm.intr.vp.reduce.smin"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_umax = "llvm.intr.vp.reduce.umax"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_umin = "llvm.intr.vp.reduce.umin"(%i, %a, %m, %n) : (i32, !ints, !mask, i32) -> i32
  %vp_reduce_fadd = "llvm.intr.vp.reduce.fadd"(%s, %x, %m, %n) : (f32, !floats, !mask, i32) -> f32
  %vp_reduce_fmul = "llvm.intr.vp.reduce.fmul"(%s, %x, %m, %n) : (f32, !floats, !mask, i32) -> f32
  %vp_reduce_fmax = "llvm.intr.vp.reduce.fmax"(%s, %x, %m, %n) : (f32, !floats, !mask, i32) -> f32
  %vp_reduce_fmin = "llvm.intr.vp.reduce.fmin"(%s, %x, %m, %n) : (f32, !floats, !mask, i32) -> f32
  return %vp_reduce_add, %vp_reduce_mul, %vp_reduce_and, %vp_reduce_or, %vp_reduce_xor, %vp_reduce_smax,
      %vp_reduce_smin, %vp_reduce_umax, %vp_reduce_umin, %vp_reduce_fadd, %vp_reduce_fmul, %vp_reduce_fmax,
      %vp_reduce_fmin : i32, i32, i32, i32, i32, i32, i32, i32, i32, f32, f32, f32, f32
}

// -----

// vector predication, in which a disabled lane divides by zero
// f([-22, 1, 1, 1], [3, 0, 1, 0], [1, 0, 1, 1], 3) == -19, -25, -66, -7, -1, (2**32 - 22) // 3, (2**32 - 22) % 3, -176, -3, 2**29 - 3, -22 ^ 3, 3, -22, -22, 3, -22 & 3, -22 | 3
!ints = vector<4xi32>
!mask = vector<4xi1>
func.func @f(%a: !ints, %b: !ints, %m: !mask, %n: i32) -> (i32, i32, i32, i32, i32, i32, i32, i32, i32, i32,
      i32, i32, i32, i32, i32, i32, i32) {
  %vp_add = "llvm.intr.vp.add"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %0 = vector.extract %vp_add[0] : i32 from !ints
  %vp_sub = "llvm.intr.vp.sub"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %1 = vector.extract %vp_sub[0] : i32 from !ints
  %vp_mul = "llvm.intr.vp.mul"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %2 = vector.extract %vp_mul[0] : i32 from !ints
  %vp_sdiv = "llvm.intr.vp.sdiv"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %3 = vector.extract %vp_sdiv[0] : i32 from !ints
  %vp_srem = "llvm.intr.vp.srem"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %4 = vector.extract %vp_srem[0] : i32 from !ints
  %vp_udiv = "llvm.intr.vp.udiv"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %5 = vector.extract %vp_udiv[0] : i32 from !ints
  %vp_urem = "llvm.intr.vp.urem"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %6 = vector.extract %vp_urem[0] : i32 from !ints
  %vp_shl = "llvm.intr.vp.shl"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %7 = vector.extract %vp_shl[0] : i32 from !ints
  %vp_ashr = "llvm.intr.vp.ashr"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %8 = vector.extract %vp_ashr[0] : i32 from !ints
  %vp_lshr = "llvm.intr.vp.lshr"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %9 = vector.extract %vp_lshr[0] : i32 from !ints
  %vp_xor = "llvm.intr.vp.xor"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %10 = vector.extract %vp_xor[0] : i32 from !ints
  %vp_smax = "llvm.intr.vp.smax"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %11 = vector.extract %vp_smax[0] : i32 from !ints
  %vp_smin = "llvm.intr.vp.smin"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %12 = vector.extract %vp_smin[0] : i32 from !ints
  %vp_umax = "llvm.intr.vp.umax"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %13 = vector.extract %vp_umax[0] : i32 from !ints
  %vp_umin = "llvm.intr.vp.umin"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %14 = vector.extract %vp_umin[0] : i32 from !ints
  %vp_and = "llvm.intr.vp.and"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %15 = vector.extract %vp_and[0] : i32 from !ints
  %vp_or = "llvm.intr.vp.or"(%a, %b, %m, %n) : (!ints, !ints, !mask, i32) -> !ints
  %16 = vector.extract %vp_or[0] : i32 from !ints
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16 : i32, i32, i32, i32, i32,
      i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32
}

// -----

// vector predication, in floats and casts
// f([-7.5] * 4, [2] * 4, [-2] * 4, [1, 0, 1, 1], 3) == -5.5, -9.5, -15, -3.75, -1.5, 7.5, -13, -22.5, -7.5, -7.5, -7, 2, -2, 2**32, -2, 2**32 - 2, -2
!ints = vector<4xi32>
!floats = vector<4xf32>
!mask = vector<4xi1>
func.func @f(%x: !floats, %y: !floats, %a: !ints, %m: !mask, %n: i32) -> (f32, f32, f32, f32, f32, f32, f32,
      f32, f64, f16, i32, i32, f32, f32, i64, i64, i8) {
  %vp_fadd = "llvm.intr.vp.fadd"(%x, %y, %m, %n) : (!floats, !floats, !mask, i32) -> !floats
  %0 = vector.extract %vp_fadd[0] : f32 from !floats
  %vp_fsub = "llvm.intr.vp.fsub"(%x, %y, %m, %n) : (!floats, !floats, !mask, i32) -> !floats
  %1 = vector.extract %vp_fsub[0] : f32 from !floats
  %vp_fmul = "llvm.intr.vp.fmul"(%x, %y, %m, %n) : (!floats, !floats, !mask, i32) -> !floats
  %2 = vector.extract %vp_fmul[0] : f32 from !floats
  %vp_fdiv = "llvm.intr.vp.fdiv"(%x, %y, %m, %n) : (!floats, !floats, !mask, i32) -> !floats
  %3 = vector.extract %vp_fdiv[0] : f32 from !floats
  %vp_frem = "llvm.intr.vp.frem"(%x, %y, %m, %n) : (!floats, !floats, !mask, i32) -> !floats
  %4 = vector.extract %vp_frem[0] : f32 from !floats
  %vp_fneg = "llvm.intr.vp.fneg"(%x, %m, %n) : (!floats, !mask, i32) -> !floats
  %5 = vector.extract %vp_fneg[0] : f32 from !floats
  %vp_fma = "llvm.intr.vp.fma"(%x, %y, %y, %m, %n) : (!floats, !floats, !floats, !mask, i32) -> !floats
  %6 = vector.extract %vp_fma[0] : f32 from !floats
  %vp_fmuladd = "llvm.intr.vp.fmuladd"(%x, %y, %x, %m, %n) : (!floats, !floats, !floats, !mask, i32) -> !floats
  %7 = vector.extract %vp_fmuladd[0] : f32 from !floats
  %vp_fpext = "llvm.intr.vp.fpext"(%x, %m, %n) : (!floats, !mask, i32) -> vector<4xf64>
  %8 = vector.extract %vp_fpext[0] : f64 from vector<4xf64>
  %vp_fptrunc = "llvm.intr.vp.fptrunc"(%x, %m, %n) : (!floats, !mask, i32) -> vector<4xf16>
  %9 = vector.extract %vp_fptrunc[0] : f16 from vector<4xf16>
  %vp_fptosi = "llvm.intr.vp.fptosi"(%x, %m, %n) : (!floats, !mask, i32) -> !ints
  %10 = vector.extract %vp_fptosi[0] : i32 from !ints
  %vp_fptoui = "llvm.intr.vp.fptoui"(%y, %m, %n) : (!floats, !mask, i32) -> !ints
  %11 = vector.extract %vp_fptoui[0] : i32 from !ints
  %vp_sitofp = "llvm.intr.vp.sitofp"(%a, %m, %n) : (!ints, !mask, i32) -> !floats
  %12 = vector.extract %vp_sitofp[0] : f32 from !floats
  %vp_uitofp = "llvm.intr.vp.uitofp"(%a, %m, %n) : (!ints, !mask, i32) -> !floats
  %13 = vector.extract %vp_uitofp[0] : f32 from !floats
  %vp_sext = "llvm.intr.vp.sext"(%a, %m, %n) : (!ints, !mask, i32) -> vector<4xi64>
  %14 = vector.extract %vp_sext[0] : i64 from vector<4xi64>
  %vp_zext = "llvm.intr.vp.zext"(%a, %m, %n) : (!ints, !mask, i32) -> vector<4xi64>
  %15 = vector.extract %vp_zext[0] : i64 from vector<4xi64>
  %vp_trunc = "llvm.intr.vp.trunc"(%a, %m, %n) : (!ints, !mask, i32) -> vector<4xi8>
  %16 = vector.extract %vp_trunc[0] : i8 from vector<4xi8>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16 : f32, f32, f32, f32, f32,
      f32, f32, f32, f64, f16, i32, i32, f32, f32, i64, i64, i8
}

// -----

// results that are pairs
// f(100, -100, 6.0, [1, 2, 3, 4]) == True, True, True, False, False, True, 3, math.cos(6), [2, 4], 100
!flagged = !llvm.struct<(i8, i1)>
func.func @f(%a: i8, %b: i8, %x: f64, %v: vector<4xi32>) -> (i1, i1, i1, i1, i1, i1, i32, f64, vector<2xi32>, i8) {
  %sadd = "llvm.intr.sadd.with.overflow"(%a, %a) : (i8, i8) -> !flagged
  %ssub = "llvm.intr.ssub.with.overflow"(%b, %a) : (i8, i8) -> !flagged
  %smul = "llvm.intr.smul.with.overflow"(%a, %a) : (i8, i8) -> !flagged
  %uadd = "llvm.intr.uadd.with.overflow"(%a, %a) : (i8, i8) -> !flagged
  %usub = "llvm.intr.usub.with.overflow"(%b, %a) : (i8, i8) -> !flagged
  %umul = "llvm.intr.umul.with.overflow"(%a, %a) : (i8, i8) -> !flagged
  %frexp = llvm.intr.frexp(%x) : (f64) -> !llvm.struct<(f64, i32)>
  %sincos = llvm.intr.sincos(%x) : (f64) -> !llvm.struct<(f64, f64)>
  %halves = "llvm.intr.vector.deinterleave2"(%v) : (vector<4xi32>) -> !llvm.struct<(vector<2xi32>, vector<2xi32>)>
  %poison = llvm.mlir.poison : !flagged
  %pair = llvm.insertvalue %a, %poison[0] : !flagged
  %0 = llvm.extractvalue %sadd[1] : !flagged
  %1 = llvm.extractvalue %ssub[1] : !flagged
  %2 = llvm.extractvalue %smul[1] : !flagged
  %3 = llvm.extractvalue %uadd[1] : !flagged
  %4 = llvm.extractvalue %usub[1] : !flagged
  %5 = llvm.extractvalue %umul[1] : !flagged
  %6 = llvm.extractvalue %frexp[1] : !llvm.struct<(f64, i32)>
  %7 = llvm.extractvalue %sincos[1] : !llvm.struct<(f64, f64)>
  %8 = llvm.extractvalue %halves[1] : !llvm.struct<(vector<2xi32>, vector<2xi32>)>
  %9 = llvm.extractvalue %pair[0] : !flagged
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9 : i1, i1, i1, i1, i1, i1, i32, f64, vector<2xi32>, i8
}

// -----

// rounding modes. Floats from 2**24 are 2 apart, and are returned as integers to be compared exactly
// f(2**24 + 1, 2**24 + 1.0) == 2**24 + 2, 2**24, 2**24 + 2, 2**24, 2**24 + 2, 2**24
// f(2**24 + 3, -(2**24) - 3.0) == 2**24 + 4, 2**24 + 2, -(2**24) - 2, -(2**24) - 2, -(2**24) - 4, -(2**24) - 4
// f(2**24 + 4, 2**24 + 0.9) == 2**24 + 4, 2**24 + 4, 2**24 + 2, 2**24, 2**24, 2**24
func.func @f(%n: i64, %x: f64) -> (i64, i64, i64, i64, i64, i64) {
  %a = llvm.intr.experimental.constrained.sitofp %n upward ignore : i64 to f32
  %b = llvm.intr.experimental.constrained.uitofp %n downward ignore : i64 to f32
  %c = llvm.intr.experimental.constrained.fptrunc %x upward ignore : f64 to f32
  %d = llvm.intr.experimental.constrained.fptrunc %x towardzero strict : f64 to f32
  %e = llvm.intr.experimental.constrained.fptrunc %x tonearestaway ignore : f64 to f32
  %g = llvm.intr.experimental.constrained.fptrunc %x tonearest ignore : f64 to f32
  %wide = llvm.intr.experimental.constrained.fpext %g ignore : f32 to f64
  %0 = llvm.fptosi %a : f32 to i64
  %1 = llvm.fptosi %b : f32 to i64
  %2 = llvm.fptosi %c : f32 to i64
  %3 = llvm.fptosi %d : f32 to i64
  %4 = llvm.fptosi %e : f32 to i64
  %5 = llvm.fptosi %wide : f64 to i64
  return %0, %1, %2, %3, %4, %5 : i64, i64, i64, i64, i64, i64
}

// -----

// rounding modes at the ends of a narrow type's range
// f([1e9, -1e9, 1e-9, -1e-9], [70000, -70000, 2**31 - 1, -2049]) == [inf, -65504, 1, 0], [65504, -65504, 65504, -2048]
func.func @f(%x: vector<4xf32>, %n: vector<4xi32>) -> (vector<4xf32>, vector<4xf16>) {
  %up = llvm.intr.experimental.constrained.fptrunc %x upward ignore : vector<4xf32> to vector<4xf16>
  %wide = llvm.fpext %up : vector<4xf16> to vector<4xf32>
  %scale = llvm.mlir.constant(dense<[1.0, 1.0, 16777216.0, 16777216.0]> : vector<4xf32>) : vector<4xf32>
  %0 = llvm.fmul %wide, %scale : vector<4xf32>
  %1 = llvm.intr.experimental.constrained.sitofp %n towardzero ignore : vector<4xi32> to vector<4xf16>
  return %0, %1 : vector<4xf32>, vector<4xf16>
}

// -----

// matrices, which are stored by columns
// f([1, 2, 3, 4], [5, 6, 7, 8], 2) == [23, 34, 31, 46], [1, 3, 2, 4]
!m = vector<4xf32>
func.func @f(%a: !m, %b: !m, %stride: i64) -> (!m, !m) {
  %one = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %one x !m : (i32) -> !llvm.ptr
  llvm.intr.matrix.column.major.store %a, %p, <stride = %stride> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !m to !llvm.ptr stride i64
  %c = llvm.intr.matrix.column.major.load %p, <stride = %stride> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !m from !llvm.ptr stride i64
  %0 = llvm.intr.matrix.multiply %c, %b {lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 2 : i32} : (!m, !m) -> !m
  %1 = llvm.intr.matrix.transpose %a {rows = 2 : i32, columns = 2 : i32} : !m into !m
  return %0, %1 : !m, !m
}

// -----

// a matrix in a function that is left unoptimised
// f([1, 2, 3, 4]) == [1, 3, 2, 4]
!m = vector<4xf32>
llvm.func @transposed(%a: !m) -> !m attributes {optimize_none, no_inline, sym_visibility = "private"} {
  %0 = llvm.intr.matrix.transpose %a {rows = 2 : i32, columns = 2 : i32} : !m into !m
  llvm.return %0 : !m
}
func.func @f(%a: !m) -> !m {
  %0 = llvm.call @transposed(%a) : (!m) -> !m
  return %0 : !m
}

// -----

// masked memory
// f([1, 2, 3, 4], [5, 6, 7, 8], [1, 0, 1, 1], [3, 2, 1, 0]) == [1, 6, 3, 4], [1, 6, 2, 3], [4, 6, 2, 1], [5, 2, 7, 8], [5, 7, 8, 8], [4, 3, 8, 1]
!v = vector<4xi32>
!m = vector<4xi1>
!ps = vector<4x!llvm.ptr>
func.func @f(%a: !v, %b: !v, %m: !m, %i: !v) -> (!v, !v, !v, !v, !v, !v) {
  %one = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %one x !v : (i32) -> !llvm.ptr
  %ps = llvm.getelementptr %p[%i] : (!llvm.ptr, !v) -> !ps, i32
  llvm.store %a, %p : !v, !llvm.ptr
  %0 = llvm.intr.masked.load %p, %m, %b {alignment = 4 : i32} : (!llvm.ptr, !m, !v) -> !v
  %1 = "llvm.intr.masked.expandload"(%p, %m, %b) : (!llvm.ptr, !m, !v) -> !v
  %2 = llvm.intr.masked.gather %ps, %m, %b {alignment = 4 : i32} : (!ps, !m, !v) -> !v
  llvm.intr.masked.store %b, %p, %m {alignment = 4 : i32} : !v, !m into !llvm.ptr
  %3 = llvm.load %p : !llvm.ptr -> !v
  "llvm.intr.masked.compressstore"(%b, %p, %m) : (!v, !llvm.ptr, !m) -> ()
  %4 = llvm.load %p : !llvm.ptr -> !v
  llvm.intr.masked.scatter %a, %ps, %m {alignment = 4 : i32} : !v, !m into !ps
  %5 = llvm.load %p : !llvm.ptr -> !v
  return %0, %1, %2, %3, %4, %5 : !v, !v, !v, !v, !v, !v
}

// -----

// vector predication, in memory and choices
// f([1, 2, 3, 4], [5, 6, 7, 8], [1, 0, 1, 1], 3) == [1, 6, 3, 8], 6, [5, 2, 7, 4], [5, 6, 7, 8], 3
!v = vector<4xi32>
!m = vector<4xi1>
func.func @f(%a: !v, %b: !v, %m: !m, %n: i32) -> (!v, i32, !v, !v, i32) {
  %p = llvm.alloca %n x !v : (i32) -> !llvm.ptr
  llvm.store %a, %p : !v, !llvm.ptr
  %0 = "llvm.intr.vp.merge"(%m, %a, %b, %n) : (!m, !v, !v, i32) -> !v
  %chosen = "llvm.intr.vp.select"(%m, %a, %b, %n) : (!m, !v, !v, i32) -> !v
  %1 = vector.extract %chosen[1] : i32 from !v
  "llvm.intr.vp.store"(%b, %p, %m, %n) : (!v, !llvm.ptr, !m, i32) -> ()
  %2 = llvm.load %p : !llvm.ptr -> !v
  %loaded = "llvm.intr.vp.load"(%p, %m, %n) : (!llvm.ptr, !m, i32) -> !v
  %3 = "llvm.intr.vp.merge"(%m, %loaded, %b, %n) : (!m, !v, !v, i32) -> !v
  %ps = "llvm.intr.vp.inttoptr"(%a, %m, %n) : (!v, !m, i32) -> vector<4x!llvm.ptr>
  %back = "llvm.intr.vp.ptrtoint"(%ps, %m, %n) : (vector<4x!llvm.ptr>, !m, i32) -> !v
  %4 = vector.extract %back[2] : i32 from !v
  return %0, %1, %2, %3, %4 : !v, i32, !v, !v, i32
}

// -----

// vector predication, with a stride in bytes that is negative
// f([1, 2, 3, 4], [5, 6, 7, 8], [1, 0, 1, 1], 3, -4) == [4, 6, 2, 8], [1, 7, 3, 5]
!v = vector<4xi32>
!m = vector<4xi1>
func.func @f(%a: !v, %b: !v, %m: !m, %n: i32, %stride: i32) -> (!v, !v) {
  %p = llvm.alloca %n x !v : (i32) -> !llvm.ptr
  %last = llvm.getelementptr %p[3] : (!llvm.ptr) -> !llvm.ptr, i32
  llvm.store %a, %p : !v, !llvm.ptr
  %loaded = "llvm.intr.experimental.vp.strided.load"(%last, %stride, %m, %n) : (!llvm.ptr, i32, !m, i32) -> !v
  %0 = "llvm.intr.vp.merge"(%m, %loaded, %b, %n) : (!m, !v, !v, i32) -> !v
  "llvm.intr.experimental.vp.strided.store"(%b, %last, %stride, %m, %n) : (!v, !llvm.ptr, i32, !m, i32) -> ()
  %1 = llvm.load %p : !llvm.ptr -> !v
  return %0, %1 : !v, !v
}

// -----

// bytes, atomics and the stack
// f(1, 2, 2) == 0x02020101, 0x02010101, 0x01010102, 0x01010104, 1
func.func @f(%a: i8, %b: i8, %n: i32) -> (i32, i32, i32, i32, i32) {
  %stack = llvm.intr.stacksave : !llvm.ptr
  %p = llvm.alloca %n x i32 : (i32) -> !llvm.ptr
  %p1 = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i8
  %p2 = llvm.getelementptr %p[2] : (!llvm.ptr) -> !llvm.ptr, i8
  %q = llvm.getelementptr %p[4] : (!llvm.ptr) -> !llvm.ptr, i8
  "llvm.intr.memset"(%p, %a, %n) <{isVolatile = false}> : (!llvm.ptr, i8, i32) -> ()
  "llvm.intr.memset.inline"(%p2, %b) <{isVolatile = false, len = 2 : i32}> : (!llvm.ptr, i8) -> ()
  %0 = llvm.load %p : !llvm.ptr -> i32
  "llvm.intr.memmove"(%p1, %p, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  %1 = llvm.load %p : !llvm.ptr -> i32
  "llvm.intr.memcpy.inline"(%q, %p) <{isVolatile = false, len = 4 : i32}> : (!llvm.ptr, !llvm.ptr) -> ()
  "llvm.intr.memcpy"(%p2, %q, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  llvm.store %b, %p : i8, !llvm.ptr
  %2 = llvm.atomicrmw add %p, %n seq_cst : !llvm.ptr, i32
  llvm.fence seq_cst
  %3 = llvm.load %p atomic acquire {alignment = 4} : !llvm.ptr -> i32
  %one = llvm.zext %a : i8 to i32
  %swapped = llvm.cmpxchg %p, %3, %one acq_rel monotonic : !llvm.ptr, i32
  %4 = llvm.load %p : !llvm.ptr -> i32
  llvm.intr.stackrestore %stack : !llvm.ptr
  return %0, %1, %2, %3, %4 : i32, i32, i32, i32, i32
}

// -----

// hints, and casts of pointers, which change nothing
// f(7, True) == 7
#domain = #llvm.alias_scope_domain<id = distinct[0]<>>
#scope = #llvm.alias_scope<id = distinct[1]<>, domain = #domain>
llvm.mlir.global private constant @note("note\00")
llvm.func @f(%a: i32, %true: i1) -> i32 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %all = llvm.mlir.constant(-1 : i64) : i64
  %note = llvm.mlir.addressof @note : !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %unused = llvm.mlir.undef : i32
  %p = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
  llvm.intr.lifetime.start %p : !llvm.ptr
  llvm.intr.assume %true : i1
  llvm.intr.experimental.noalias.scope.decl #scope
  "llvm.intr.var.annotation"(%p, %note, %note, %one, %null) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32, !llvm.ptr) -> ()
  "llvm.intr.prefetch"(%p) <{rw = 1 : i32, hint = 3 : i32, cache = 1 : i32}> : (!llvm.ptr) -> ()
  llvm.store %a, %p : i32, !llvm.ptr
  %fixed = llvm.intr.invariant.start 4, %p : !llvm.ptr
  %p1 = llvm.intr.launder.invariant.group %p : !llvm.ptr
  %p2 = llvm.intr.strip.invariant.group %p1 : !llvm.ptr
  %p3 = llvm.intr.ptrmask %p2, %all : (!llvm.ptr, i64) -> !llvm.ptr
  %p4 = "llvm.intr.ptr.annotation"(%p3, %note, %note, %one, %null) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i32, !llvm.ptr) -> !llvm.ptr
  %address = llvm.ptrtoint %p4 : !llvm.ptr to i64
  %p5 = llvm.inttoptr %address : i64 to !llvm.ptr
  %p6 = llvm.addrspacecast %p5 : !llvm.ptr to !llvm.ptr<1>
  %0 = llvm.load %p6 : !llvm.ptr<1> -> i32
  llvm.intr.invariant.end %fixed, 4, %p : !llvm.ptr
  llvm.intr.lifetime.end %p : !llvm.ptr
  %1 = llvm.intr.expect %0, %one : i32
  %2 = llvm.intr.expect.with.probability %1, %one, 0.5 : i32
  %3 = "llvm.intr.annotation"(%2, %note, %note, %one) : (i32, !llvm.ptr, !llvm.ptr, i32) -> i32
  %4 = llvm.inline_asm "", "=r,0" %3 : (i32) -> i32
  %5 = llvm.call_intrinsic "llvm.smax"(%4, %one) : (i32, i32) -> i32
  llvm.return %5 : i32
}

// -----

// debug information
// f(7) == 7
#file = #llvm.di_file<"f.c" in "">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
#f = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "f", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
#int = #llvm.di_basic_type<tag = DW_TAG_base_type, name = "int", sizeInBits = 32, encoding = DW_ATE_signed>
#at = loc(fused<#f>["f.c":1:1])
llvm.func @f(%a: i32) -> i32 {
  %p = llvm.alloca %a x i32 : (i32) -> !llvm.ptr
  llvm.intr.dbg.declare #llvm.di_local_variable<scope = #f, name = "p", type = #int> = %p : !llvm.ptr loc(#at)
  llvm.intr.dbg.value #llvm.di_local_variable<scope = #f, name = "a", type = #int> = %a : i32 loc(#at)
  llvm.intr.dbg.label #llvm.di_label<scope = #f, name = "end", file = #file, line = 1> loc(#at)
  llvm.return %a : i32
} loc(#at)

// -----

// branches and traps
// f(0) == 10
// f(9) == 20
// f(1) raises AssertionError
// f(2) raises AssertionError
// f(3) raises AssertionError
llvm.func @f(%a: i32) -> i32 {
  %ten = llvm.mlir.constant(10 : i32) : i32
  %twenty = llvm.mlir.constant(20 : i32) : i32
  llvm.switch %a : i32, ^other [0: ^end(%ten : i32), 1: ^trap, 2: ^debug, 3: ^sanitizer]
^other:
  %small = llvm.icmp "slt" %a, %ten : i32
  llvm.cond_br %small, ^jump, ^end(%a : i32)
^jump:
  %target = llvm.blockaddress <function = @f, tag = <id = 0>> : !llvm.ptr
  llvm.indirectbr %target : !llvm.ptr, [^tagged]
^tagged:
  llvm.blocktag <id = 0>
  llvm.br ^end(%twenty : i32)
^trap:
  llvm.intr.trap
  llvm.unreachable
^debug:
  llvm.intr.debugtrap
  llvm.br ^end(%a : i32)
^sanitizer:
  llvm.intr.ubsantrap <{failureKind = 1 : i8}>
  llvm.unreachable
^end(%result: i32):
  llvm.return %result : i32
}

// -----

// globals, aliases and constructors
// f(3) == 10
llvm.module_flags [#llvm.mlir.module_flag<warning, "wchar_size", 4 : i32>]
llvm.linker_options ["-lm"]
llvm.comdat @groups {
  llvm.comdat_selector @twice any
}
llvm.mlir.global internal @state(0 : i32) : i32
llvm.mlir.alias internal @other : i32 {
  %p = llvm.mlir.addressof @state : !llvm.ptr
  llvm.return %p : !llvm.ptr
}
llvm.mlir.global_ctors ctors = [@start], priorities = [0 : i32], data = [#llvm.zero]
llvm.mlir.global_dtors dtors = [@start], priorities = [0 : i32], data = [#llvm.zero]
llvm.func internal @start() {
  %p = llvm.mlir.addressof @state : !llvm.ptr
  %five = llvm.mlir.constant(5 : i32) : i32
  llvm.store %five, %p : i32, !llvm.ptr
  llvm.return
}
llvm.func linkonce_odr @twice(%a: i32) -> i32 comdat(@groups::@twice) {
  %0 = llvm.add %a, %a : i32
  llvm.return %0 : i32
}
llvm.func @f(%a: i32) -> i32 {
  %p = llvm.mlir.addressof @other : !llvm.ptr
  %five = llvm.load %p : !llvm.ptr -> i32
  %twice = llvm.dso_local_equivalent @twice : !llvm.ptr
  %0 = llvm.call %twice(%five) : !llvm.ptr, (i32) -> i32
  llvm.return %0 : i32
}

// -----

// a function that a resolver chooses
// f(3) == 6
llvm.mlir.ifunc internal @chosen : !llvm.func<i32 (i32)>, !llvm.ptr @choose
llvm.func internal @twice(%a: i32) -> i32 {
  %0 = llvm.add %a, %a : i32
  llvm.return %0 : i32
}
llvm.func internal @choose() -> !llvm.ptr {
  %0 = llvm.mlir.addressof @twice : !llvm.ptr
  llvm.return %0 : !llvm.ptr
}
llvm.func @f(%a: i32) -> i32 {
  %0 = llvm.call @chosen(%a) : (i32) -> i32
  llvm.return %0 : i32
}

// -----

// a thread-local global
// f(3) == 8
// f(4) == 12
llvm.mlir.global internal thread_local @total(5 : i32) : i32
llvm.func @f(%a: i32) -> i32 {
  %global = llvm.mlir.addressof @total : !llvm.ptr
  %p = "llvm.intr.threadlocal.address"(%global) : (!llvm.ptr) -> !llvm.ptr
  %old = llvm.load %p : !llvm.ptr -> i32
  %new = llvm.add %old, %a : i32
  llvm.store %new, %p : i32, !llvm.ptr
  llvm.return %new : i32
}

// -----

// variable arguments
// f(3, 0.5) == 6.5
llvm.func internal @sum(%first: i32, ...) -> f64 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %list = llvm.alloca %one x !llvm.array<4 x i64> : (i32) -> !llvm.ptr
  %copy = llvm.alloca %one x !llvm.array<4 x i64> : (i32) -> !llvm.ptr
  llvm.intr.vastart %list : !llvm.ptr
  %second = llvm.va_arg %list : (!llvm.ptr) -> i32
  llvm.intr.vacopy %list to %copy : !llvm.ptr, !llvm.ptr
  %third = llvm.va_arg %copy : (!llvm.ptr) -> f64
  llvm.intr.vaend %copy : !llvm.ptr
  llvm.intr.vaend %list : !llvm.ptr
  %0 = llvm.add %first, %second : i32
  %1 = llvm.sitofp %0 : i32 to f64
  %2 = llvm.fadd %1, %third : f64
  llvm.return %2 : f64
}
llvm.func @f(%a: i32, %x: f64) -> f64 {
  %0 = llvm.call @sum(%a, %a, %x) vararg(!llvm.func<f64 (i32, ...)>) : (i32, i32, f64) -> f64
  llvm.return %0 : f64
}

// -----

// a coroutine that doubles its promise each time that it runs
// f(3) == 12
llvm.func @aligned_alloc(i64, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func internal @doubler(%a: i32) -> !llvm.ptr {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %one = llvm.mlir.constant(1 : i32) : i32
  %false = llvm.mlir.constant(false) : i1
  %null = llvm.mlir.zero : !llvm.ptr
  %promise = llvm.alloca %one x i32 {alignment = 4} : (i32) -> !llvm.ptr
  %id = llvm.intr.coro.id %zero, %promise, %null, %null : (i32, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> !llvm.token
  %size = llvm.intr.coro.size : i64
  %align = llvm.intr.coro.align : i64
  %memory = llvm.call @aligned_alloc(%align, %size) : (i64, i64) -> !llvm.ptr
  %handle = llvm.intr.coro.begin %id, %memory : (!llvm.token, !llvm.ptr) -> !llvm.ptr
  llvm.br ^step(%a : i32)
^step(%old: i32):
  %new = llvm.add %old, %old : i32
  llvm.store %new, %promise : i32, !llvm.ptr
  %state = llvm.intr.coro.save %handle : (!llvm.ptr) -> !llvm.token
  %why = llvm.intr.coro.suspend %state, %false : i8
  llvm.switch %why : i8, ^end [0: ^step(%new : i32), 1: ^cleanup]
^cleanup:
  %frame = llvm.intr.coro.free %id, %handle : (!llvm.token, !llvm.ptr) -> !llvm.ptr
  llvm.call @free(%frame) : (!llvm.ptr) -> ()
  llvm.br ^end
^end:
  %none = llvm.mlir.none : !llvm.token
  "llvm.intr.coro.end"(%handle, %false, %none) : (!llvm.ptr, i1, !llvm.token) -> i1
  llvm.return %handle : !llvm.ptr
}
llvm.func @f(%a: i32) -> i32 {
  %four = llvm.mlir.constant(4 : i32) : i32
  %false = llvm.mlir.constant(false) : i1
  %handle = llvm.call @doubler(%a) : (i32) -> !llvm.ptr
  llvm.intr.coro.resume %handle : !llvm.ptr
  %promise = llvm.intr.coro.promise %handle, %four, %false : (!llvm.ptr, i32, i1) -> !llvm.ptr
  %0 = llvm.load %promise : !llvm.ptr -> i32
  llvm.call_intrinsic "llvm.coro.destroy"(%handle) : (!llvm.ptr) -> ()
  llvm.return %0 : i32
}

// -----

// a call with a landing pad, which throws nothing
// f(3) == 3
llvm.func @__gcc_personality_v0(...) -> i32
llvm.func @abs(i32) -> i32
llvm.func @f(%a: i32) -> i32 attributes {personality = @__gcc_personality_v0} {
  %null = llvm.mlir.zero : !llvm.ptr
  %abs = llvm.mlir.addressof @abs : !llvm.ptr
  %0 = llvm.invoke %abs(%a) to ^done unwind ^pad : !llvm.ptr, (i32) -> i32
^done:
  llvm.return %0 : i32
^pad:
  %caught = llvm.landingpad cleanup : !llvm.struct<(ptr, i32)>
  %type = llvm.intr.eh.typeid.for %null : (!llvm.ptr) -> i32
  %tagged = llvm.insertvalue %type, %caught[1] : !llvm.struct<(ptr, i32)>
  llvm.resume %tagged : !llvm.struct<(ptr, i32)>
}

// -----

// the length of a scalable vector
// refused: llvm.intr.vscale
// because: x86-64 has no scalable vectors
// error: scalable
llvm.func @f() -> i64 {
  %0 = "llvm.intr.vscale"() : () -> i64
  llvm.return %0 : i64
}
