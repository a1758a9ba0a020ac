// functions of one float
// f(0.6) == 0.53704957, 0.68413681, 0.77459667, 0.63665358, 0.56464247, -0.51082562, -0.73696559, 0.47000363, -0.22184875, 1.8221188, 0.8221188, 1.5157166, 0.39614391, 0.60385609, 1.1854652, 0.82533561, 0.84343267, 0.69314718, 0.5404195, 0.5688249, 0.64350111, 0.92729522, 1.2909944
func.func @f(%x: f64) -> (f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64) {
  %tanh = math.tanh %x : f64
  %tan = math.tan %x : f64
  %sqrt = math.sqrt %x : f64
  %sinh = math.sinh %x : f64
  %sin = math.sin %x : f64
  %log = math.log %x : f64
  %log2 = math.log2 %x : f64
  %log1p = math.log1p %x : f64
  %log10 = math.log10 %x : f64
  %exp = math.exp %x : f64
  %expm1 = math.expm1 %x : f64
  %exp2 = math.exp2 %x : f64
  %erfc = math.erfc %x : f64
  %erf = math.erf %x : f64
  %cosh = math.cosh %x : f64
  %cos = math.cos %x : f64
  %cbrt = math.cbrt %x : f64
  %atanh = math.atanh %x : f64
  %atan = math.atan %x : f64
  %asinh = math.asinh %x : f64
  %asin = math.asin %x : f64
  %acos = math.acos %x : f64
  %rsqrt = math.rsqrt %x : f64
  return %tanh, %tan, %sqrt, %sinh, %sin, %log, %log2, %log1p, %log10, %exp, %expm1, %exp2, %erfc, %erf, %cosh, %cos, %cbrt, %atanh, %atan, %asinh, %asin, %acos, %rsqrt : f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64
}

// -----

// rounding, classes and functions of several floats
// f(-2.5, 1.5, 3) == -2, -3, -2, -3, -2, 2.5, True, False, False, True, 0.96242365, 0.36288737, 2.6011732, -1.5, -2.25, -15.625, 1.5, -0.59847214, -0.80114362
func.func @f(%x: f32, %y: f32, %n: i32) -> (f32, f32, f32, f32, f32, f32, i1, i1, i1, i1, f32, f32, f32, f32, f32, f32, f32, f32, f32) {
  %trunc = math.trunc %x : f32
  %round = math.round %x : f32
  %roundeven = math.roundeven %x : f32
  %floor = math.floor %x : f32
  %ceil = math.ceil %x : f32
  %absf = math.absf %x : f32
  %isnormal = math.isnormal %x : f32
  %isnan = math.isnan %x : f32
  %isinf = math.isinf %x : f32
  %isfinite = math.isfinite %x : f32
  %acosh = math.acosh %y : f32
  %powf = math.powf %y, %x : f32
  %atan2 = math.atan2 %y, %x : f32
  %copysign = math.copysign %y, %x : f32
  %fma = math.fma %x, %y, %y : f32
  %fpowi = math.fpowi %x, %n : f32, i32
  %clampf = math.clampf %absf to [%x, %y] : f32
  %sin, %cos = math.sincos %x : f32
  return %trunc, %round, %roundeven, %floor, %ceil, %absf, %isnormal, %isnan, %isinf, %isfinite, %acosh, %powf, %atan2, %copysign, %fma, %fpowi, %clampf, %sin, %cos : f32, f32, f32, f32, f32, f32, i1, i1, i1, i1, f32, f32, f32, f32, f32, f32, f32, f32, f32
}

// -----

// integers
// f(-12, 3) == 12, 29, 2, 30, -1728
func.func @f(%a: i32, %b: i32) -> (i32, i32, i32, i32, i32) {
  %absi = math.absi %a : i32
  %ctpop = math.ctpop %a : i32
  %cttz = math.cttz %a : i32
  %ctlz = math.ctlz %b : i32
  %ipowi = math.ipowi %a, %b : i32
  return %absi, %ctpop, %cttz, %ctlz, %ipowi : i32, i32, i32, i32, i32
}
