// index cmp of sub
// f(1, 2) == 1
func.func @f(%x: index, %y: index) -> i1 {
  %z = index.constant 0
  %d = index.sub %x, %y
  %r = index.cmp ugt(%d, %z)
  return %r : i1
}

// -----

// index div minus one traps
// f(-9223372036854775807, -1) == 9223372036854775807
func.func @f(%x: index, %y: index) -> index {
  %r = index.floordivs %x, %y
  return %r : index
}

// -----

// arith reassociation keeps flags
// f(7) == 1
func.func @f(%x: i32) -> i1 {
  %five = arith.constant 5 : i32
  %two = arith.constant 2 : i32
  %ten = arith.constant 10 : i32
  %a = arith.subi %x, %five overflow<nuw> : i32
  %b = arith.addi %a, %two overflow<nuw> : i32
  %r = arith.cmpi ult, %b, %ten : i32
  return %r : i1
}

// -----

// trunci of trunci keeps flags
// f(4294967301) == 5
func.func @f(%x: i64) -> i64 {
  %a = arith.trunci %x : i64 to i32
  %b = arith.trunci %a overflow<nsw> : i32 to i8
  %r = arith.extsi %b : i8 to i64
  return %r : i64
}

// -----

// truncf of sitofp rounding
// f(1152921573326323713) == 1.152921504606847e+18
func.func @f(%x: i64) -> f32 {
  %a = arith.sitofp %x : i64 to f64
  %r = arith.truncf %a : f64 to f32
  return %r : f32
}

// -----

// arith dynamic tensor constant
// f([1, 2, 3]) == [0, 0, 0]
func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {
  %r = arith.xori %x, %x : tensor<?xi32>
  return %r : tensor<?xi32>
}

// -----

// addui extended of poison
// f(0, 7) == 7
func.func @f(%c: i1, %x: i32) -> i32 {
  %p = ub.poison : i32
  %k = arith.constant 3 : i32
  %s, %o = arith.addui_extended %p, %k : i32, i1
  %e = arith.extui %o : i1 to i32
  %r = arith.select %c, %e, %x : i32
  return %r : i32
}

// -----

// extended ops on index
// f(-3) == -1
func.func @f(%x: index) -> index {
  %one = arith.constant 1 : index
  %lo, %r = arith.mulsi_extended %x, %one : index
  return %r : index
}

// -----

// licm hoists remainder
// f(7, 0) == 0
func.func @f(%x: index, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%a = %c0) -> index {
    %v = arith.remsi %x, %n : index
    %s = arith.addi %a, %v : index
    scf.yield %s : index
  }
  return %r : index
}

// -----

// atan2 of zeros
// f(1.0) == 1.0
func.func @f(%x: f32) -> f32 {
  %z = arith.constant 0.0 : f32
  %a = math.atan2 %z, %z : f32
  %r = arith.addf %a, %x : f32
  return %r : f32
}

// -----

// complex identities
// f(-0.0, 1.0) == 0.0, 1.0
func.func @f(%a: f32, %b: f32) -> (f32, f32) {
  %x = complex.create %a, %b : complex<f32>
  %k = complex.constant [0.0 : f32, 0.0 : f32] : complex<f32>
  %z = complex.add %x, %k : complex<f32>
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  return %re, %im : f32, f32
}

// -----

// complex pow of zero
// f(0.0, 0.0) == 0.0, 0.0
func.func @f(%a: f32, %b: f32) -> (f32, f32) {
  %x = complex.create %a, %b : complex<f32>
  %k = complex.constant [2.0 : f32, 1.0 : f32] : complex<f32>
  %z = complex.pow %x, %k : complex<f32>
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  return %re, %im : f32, f32
}

// -----

// complex log1p near minus one
// f(-1.0, 1e-25) == -57.564629, 1.5707964
func.func @f(%a: f32, %b: f32) -> (f32, f32) {
  %x = complex.create %a, %b : complex<f32>
  %z = complex.log1p %x : complex<f32>
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  return %re, %im : f32, f32
}
