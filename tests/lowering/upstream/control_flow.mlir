// for trip count overflow
// f(0) == 200
func.func @f(%x: i64) -> i64 {
  %one = arith.constant 1 : i64
  %lo = arith.constant -100 : i8
  %hi = arith.constant 100 : i8
  %step = arith.constant 1 : i8
  %r = scf.for %i = %lo to %hi step %step iter_args(%a = %x) -> i64 : i8 {
    %n = arith.addi %a, %one : i64
    scf.yield %n : i64
  }
  return %r : i64
}

// -----

// for unsigned offset bound
// f(0, 10) == 200
func.func @f(%x: i64, %lo: i8) -> i64 {
  %one = arith.constant 1 : i64
  %len = arith.constant 200 : i8
  %step = arith.constant 1 : i8
  %hi = arith.addi %lo, %len overflow<nuw> : i8
  %r = scf.for unsigned %i = %lo to %hi step %step iter_args(%a = %x) -> i64 : i8 {
    %n = arith.addi %a, %one : i64
    scf.yield %n : i64
  }
  return %r : i64
}

// -----

// while move if down dominance
// f(9, 3) == 2
func.func @f(%x: index, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %k, %r = scf.while (%i = %c0, %a = %x) : (index, index) -> (index, index) {
    %go = arith.cmpi slt, %i, %n : index
    %v = scf.if %go -> index {
      scf.yield %i : index
    } else {
      scf.yield %a : index
    }
    scf.condition(%go) %i, %v : index, index
  } do {
^bb0(%j: index, %w: index):
    %next = arith.addi %j, %c1 : index
    scf.yield %next, %w : index, index
  }
  return %r : index
}

// -----

// forall one trip results
// f([0, 0, 0, 0], [1], [2]) == [1, 0, 2, 0]
func.func @f(%a: tensor<4xf32>, %u: tensor<1xf32>, %v: tensor<1xf32>) -> tensor<4xf32> {
  %r = scf.forall (%i) in (1) shared_outs(%p = %a) -> tensor<4xf32> {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %p[0] [1] [1] : tensor<1xf32> into tensor<4xf32>
      tensor.parallel_insert_slice %v into %p[2] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  return %r : tensor<4xf32>
}

// -----

// forall cast swaps results
// f([0, 0], [0, 0], [1], [2]) == [1, 1], [2, 2]
func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>, %u: tensor<1xf32>, %v: tensor<1xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %x = tensor.cast %a : tensor<2xf32> to tensor<?xf32>
  %y = tensor.cast %b : tensor<2xf32> to tensor<?xf32>
  %r, %s = scf.forall (%i) in (2) shared_outs(%p = %x, %q = %y) -> (tensor<?xf32>, tensor<?xf32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %v into %q[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
      tensor.parallel_insert_slice %u into %p[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
    }
  }
  return %r, %s : tensor<?xf32>, tensor<?xf32>
}

// -----

// forall out as source
// f([3], [5, 5]) == [3, 3]
func.func @f(%a: tensor<1xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %s, %r = scf.forall (%i) in (2) shared_outs(%p = %a, %q = %b) -> (tensor<1xf32>, tensor<2xf32>) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %p into %q[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
    }
  }
  return %r : tensor<2xf32>
}

// -----

// for cast of growing tensor
// f([1, 2], 2) == [1, 2, 1, 2, 1, 2, 1, 2]
func.func @f(%a: tensor<2xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = tensor.cast %a : tensor<2xf32> to tensor<?xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%p = %x) -> tensor<?xf32> {
    %g = tensor.concat dim(0) %p, %p : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %g : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// -----

// index switch truncates
// f(4294967297) == 0
func.func @f(%x: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.index_switch %x -> index
  case 1 { scf.yield %c1 : index }
  default { scf.yield %c0 : index }
  return %r : index
}

// -----

// switch without cases
// f(1, 7) == 7
func.func @f(%k: i32, %x: i32) -> i32 {
  cf.switch %k : i32, [default: ^next(%x : i32)]
^next(%r: i32):
  return %r : i32
}

// -----

// switch i128 negative case
// f(-1) == 1
func.func @f(%x: i64) -> i1 {
  %t = arith.constant true
  %f = arith.constant false
  %k = arith.extsi %x : i64 to i128
  cf.switch %k : i128, [default: ^next(%f : i1), -1: ^next(%t : i1)]
^next(%r: i1):
  return %r : i1
}

// -----

// canonicalize hangs on dead loop
// f(1, 7) == 7
func.func @f(%c: i1, %x: i32) -> i32 {
  %true = arith.constant true
  %one = arith.constant 1 : i32
  cf.cond_br %true, ^exit, ^head(%x : i32)
^head(%i: i32):
  cf.cond_br %c, ^exit, ^latch
^latch:
  %next = arith.addi %i, %one : i32
  cf.br ^head(%next : i32)
^exit:
  return %x : i32
}

// -----

// affine add becomes mod
// f(9) == 16
func.func @f(%x: index) -> index {
  %r = affine.apply affine_map<(d0) -> (d0 + ((d0 floordiv 4) * 4 - 1))>(%x)
  return %r : index
}

// -----

// semi affine division
// f(6) == 3
func.func @f(%x: index) -> index {
  %r = affine.apply affine_map<()[s0] -> (((s0 floordiv 2) * s0) floordiv s0)>()[%x]
  return %r : index
}

// -----

// affine bound semi affine
// f(9) == 4
func.func @f(%x: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = affine.for %i = 0 to affine_map<()[s0] -> (((s0 floordiv 2) * s0) floordiv s0)>()[%x] iter_args(%k = %c0) -> index {
    %n = arith.addi %k, %c1 : index
    affine.yield %n : index
  }
  return %r : index
}

// -----

// affine bound loses results
// f(9) == 9
func.func @f(%x: index) -> index {
  %c1 = arith.constant 1 : index
  %m = memref.alloca() : memref<index>
  affine.store %x, %m[] : memref<index>
  affine.for %i = 4 to 0 {
    %s = affine.for %j = 0 to min affine_map<(d0) -> (d0, 3)>(%i) iter_args(%b = %x) -> index {
      %n = arith.addi %b, %c1 : index
      affine.yield %n : index
    }
    affine.store %s, %m[] : memref<index>
  }
  %r = affine.load %m[] : memref<index>
  return %r : index
}

// -----

// delinearize of poison
// f(0, 7) == 7
func.func @f(%c: i1, %x: index) -> index {
  %p = ub.poison : index
  %a, %b = affine.delinearize_index %p into (4) : index, index
  %r = arith.select %c, %b, %x : index
  return %r : index
}

// -----

// forall reads overwritten slice
// f([3, 4], [5, 5], [1]) == [1, 1], [3, 4]
func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>, %u: tensor<1xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %r, %t = scf.forall (%i) in (2) shared_outs(%p = %a, %q = %b) -> (tensor<2xf32>, tensor<2xf32>) {
    %s = tensor.extract_slice %p[%i] [1] [1] : tensor<2xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %u into %p[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
      tensor.parallel_insert_slice %s into %q[%i] [1] [1] : tensor<1xf32> into tensor<2xf32>
    }
  }
  return %r, %t : tensor<2xf32>, tensor<2xf32>
}
