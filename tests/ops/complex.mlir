// functions of one number
// f(0.5-1.25j) == 1.5839635-0.8066347j, 0.12610857-0.9067248j, 0.96080466-0.65049643j, 0.90535863-1.4058163j, 0.29735355-1.1902899j, 0.51987869-1.5646111j, 1.6572479+0.76800092j, 0.37139068-0.92847669j, 0.71366779+0.48317662j, -0.5+1.25j, 0.66914257-0.69473828j, -0.48012131-1.5646111j, 0.5+1.25j, 0.5, -1.25, 1.3462912, -1.1902899
!c = complex<f64>
func.func @f(%x: !c) -> (!c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, f64, f64, f64, f64) {
  %tanh = complex.tanh %x : !c
  %tan = complex.tan %x : !c
  %sqrt = complex.sqrt %x : !c
  %sin = complex.sin %x : !c
  %log = complex.log %x : !c
  %exp = complex.exp %x : !c
  %cos = complex.cos %x : !c
  %sign = complex.sign %x : !c
  %rsqrt = complex.rsqrt %x : !c
  %neg = complex.neg %x : !c
  %log1p = complex.log1p %x : !c
  %expm1 = complex.expm1 %x : !c
  %conj = complex.conj %x : !c
  %re = complex.re %x : !c
  %im = complex.im %x : !c
  %abs = complex.abs %x : !c
  %angle = complex.angle %x : !c
  return %tanh, %tan, %sqrt, %sin, %log, %exp, %cos, %sign, %rsqrt, %neg, %log1p, %expm1, %conj, %re, %im, %abs, %angle : !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, !c, f64, f64, f64, f64
}

// -----

// functions of two numbers
// f(0.5-1.25j, 2+1j, 3, 1.5) == 2.5-0.25j, -1.5-2.25j, 2.25-2j, -0.05-0.6j, -2.9219531-5.1940903j, -0.077797414-0.68951516j, False, True, -2.21875+1.015625j, 1.5+1.5j, 1+2j
!c = complex<f32>
func.func @f(%x: !c, %y: !c, %n: i32, %p: f32) -> (!c, !c, !c, !c, !c, !c, i1, i1, !c, !c, !c) {
  %add = complex.add %x, %y : !c
  %sub = complex.sub %x, %y : !c
  %mul = complex.mul %x, %y : !c
  %div = complex.div %x, %y : !c
  %pow = complex.pow %x, %y : !c
  %atan2 = complex.atan2 %x, %y : !c
  %eq = complex.eq %x, %y : !c
  %neq = complex.neq %x, %y : !c
  %powi = complex.powi %x, %n : !c, i32
  %create = complex.create %p, %p : !c
  %constant = complex.constant [1.0 : f32, 2.0 : f32] : !c
  return %add, %sub, %mul, %div, %pow, %atan2, %eq, %neq, %powi, %create, %constant : !c, !c, !c, !c, !c, !c, i1, i1, !c, !c, !c
}

// -----

// bit casts
// f(0.5-1.25j, 4611686019492741120) == -4638707615134646272, 1+2j
func.func @f(%x: complex<f32>, %bits: i64) -> (i64, complex<f32>) {
  %bitcast = complex.bitcast %x : complex<f32> to i64
  %bitcast2 = complex.bitcast %bits : i64 to complex<f32>
  return %bitcast, %bitcast2 : i64, complex<f32>
}
