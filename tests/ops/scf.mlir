// loops and branches
// f(5, True) == 5, 10, 8
func.func @f(%n: index, %flag: i1) -> (index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index {
    %t = arith.addi %s, %i : index
    scf.yield %t : index
  }
  %power = scf.while (%p = %c1) : (index) -> index {
    %less = arith.cmpi slt, %p, %n : index
    scf.condition(%less) %p : index
  } do {
^bb0(%q: index):
    %t = arith.addi %q, %q : index
    scf.yield %t : index
  }
  %if = scf.if %flag -> index { scf.yield %n : index } else { scf.yield %c0 : index }
  %case = scf.index_switch %n -> index case 5 { scf.yield %sum : index } default { scf.yield %c0 : index }
  %once = scf.execute_region -> index { scf.yield %power : index }
  return %if, %case, %once : index, index, index
}

// -----

// parallel loops
// f([1, 2, 3, 4], 4, 0) == 10, [4, 3, 2, 1]
func.func @f(%x: tensor<4xf32>, %n: index, %zero: f32) -> (f32, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.parallel (%i) = (%c0) to (%n) step (%c1) init(%zero) -> f32 {
    %v = tensor.extract %x[%i] : tensor<4xf32>
    scf.reduce(%v : f32) {
    ^bb0(%a: f32, %b: f32):
      %t = arith.addf %a, %b : f32
      scf.reduce.return %t : f32
    }
  }
  %reversed = scf.forall (%i) in (4) shared_outs(%out = %x) -> tensor<4xf32> {
    %j = affine.apply affine_map<(i) -> (3 - i)>(%i)
    %v = tensor.extract_slice %x[%i] [1] [1] : tensor<4xf32> to tensor<1xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %v into %out[%j] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  return %sum, %reversed : f32, tensor<4xf32>
}

// -----

// a reduction of tensors
// f(np.arange(6).reshape(3, 2), [10, 20], 3) == [16, 29], [10, 20]
func.func @f(%x: tensor<3x2xf32>, %start: tensor<2xf32>, %n: index) -> (tensor<2xf32>, tensor<2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.parallel (%i) = (%c0) to (%n) step (%c1) init(%start) -> tensor<2xf32> {
    %row = tensor.extract_slice %x[%i, 0] [1, 2] [1, 1] : tensor<3x2xf32> to tensor<2xf32>
    scf.reduce(%row : tensor<2xf32>) {
    ^bb0(%a: tensor<2xf32>, %b: tensor<2xf32>):
      %t = arith.addf %a, %b : tensor<2xf32>
      scf.reduce.return %t : tensor<2xf32>
    }
  }
  return %sum, %start : tensor<2xf32>, tensor<2xf32>
}
