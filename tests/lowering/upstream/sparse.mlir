// sparse linalg index
// f([[1, 5, 0], [0, 2, 3]]) == [[0, 0, 0], [0, 2, 3]]
#S = #sparse_tensor.encoding<{map = (i, j) -> (j: dense, i: compressed)}>
#id = affine_map<(i, j) -> (i, j)>
func.func @f(%a: tensor<2x3xi32, #S>) -> tensor<2x3xi32> {
  %e = tensor.empty() : tensor<2x3xi32>
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]} ins(%a : tensor<2x3xi32, #S>) outs(%e : tensor<2x3xi32>) {
  ^bb0(%x: i32, %o: i32):
    %i = linalg.index 0 : index
    %k = arith.index_cast %i : index to i32
    %v = arith.muli %x, %k : i32
    linalg.yield %v : i32
  } -> tensor<2x3xi32>
  return %r : tensor<2x3xi32>
}

// -----

// sparse select on comparison
// f([1, 0, 9], [5, 5, 5]) == [5, 5, 9]
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
#id = affine_map<(i) -> (i)>
func.func @f(%a: tensor<3xi32, #S>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %e = tensor.empty() : tensor<3xi32>
  %r = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]} ins(%a, %b : tensor<3xi32, #S>, tensor<3xi32>) outs(%e : tensor<3xi32>) {
  ^bb0(%x: i32, %y: i32, %o: i32):
    %c = arith.cmpi sgt, %x, %y : i32
    %v = arith.select %c, %x, %y : i32
    linalg.yield %v : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}

// -----

// sparse comparison true at zero
// f([1, 0, 9], [1, 0, 5]) == [1, 1, 0]
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
#id = affine_map<(i) -> (i)>
func.func @f(%a: tensor<3xi32, #S>, %b: tensor<3xi32, #S>) -> tensor<3xi1> {
  %e = tensor.empty() : tensor<3xi1>
  %r = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]} ins(%a, %b : tensor<3xi32, #S>, tensor<3xi32, #S>) outs(%e : tensor<3xi1>) {
  ^bb0(%x: i32, %y: i32, %o: i1):
    %c = arith.cmpi eq, %x, %y : i32
    linalg.yield %c : i1
  } -> tensor<3xi1>
  return %r : tensor<3xi1>
}

// -----

// sparse module hoists written tensor
// f([1, 0], 5, 0) == 10
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
func.func @f(%unused: tensor<2xi32, #S>, %a: i32, %p: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %r = scf.for %k = %c0 to %c2 step %c1 iter_args(%acc = %zero) -> i32 {
    %t = tensor.from_elements %a, %zero : tensor<2xi32>
    %q = arith.muli %k, %p : index
    %e = tensor.extract %t[%q] : tensor<2xi32>
    %s = arith.addi %acc, %e : i32
    %w = arith.addi %s, %s : i32
    %u = tensor.insert %w into %t[%q] : tensor<2xi32>
    %z = arith.subi %c1, %q : index
    %g = tensor.extract %u[%z] : tensor<2xi32>
    %n = arith.addi %s, %g : i32
    scf.yield %n : i32
  }
  return %r : i32
}

// -----

// sparse module fills negative zero
// f([1, 0, 9]) == -0.0
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
func.func @f(%a: tensor<3xi32, #S>) -> tensor<f32> {
  %zero = arith.constant -0.0 : f32
  %e = tensor.empty() : tensor<f32>
  %p = linalg.fill ins(%zero : f32) outs(%e : tensor<f32>) -> tensor<f32>
  return %p : tensor<f32>
}

// -----

// sparse sampled matmul crash
// f([[2, 0], [0, 3]], [[1, 1], [1, 1]], [[10, 10], [10, 10]]) == [[4, 0], [0, 6]]
#S = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
func.func @f(%s: tensor<2x2xf32, #S>, %a: tensor<2x2xf32>, %c: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %z = arith.constant dense<0.0> : tensor<2x2xf32>
  %m = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r = linalg.mul ins(%m, %s : tensor<2x2xf32>, tensor<2x2xf32, #S>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}

// -----

// sparse reduction reads acc twice
// f([2, 0, 4], 1) == 15
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
func.func @f(%a: tensor<3xi32, #S>, %o: tensor<i32>) -> tensor<i32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]} ins(%a : tensor<3xi32, #S>) outs(%o : tensor<i32>) {
  ^bb0(%x: i32, %w: i32):
    %p = arith.muli %x, %w : i32
    %v = arith.addi %p, %w : i32
    linalg.yield %v : i32
  } -> tensor<i32>
  return %r : tensor<i32>
}

// -----

// sparse row maximum
// f([[2, 3], [0, -1]], [-9, -9]) == [3, 0]
#S = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
func.func @f(%a: tensor<2x2xi32, #S>, %o: tensor<2xi32>) -> tensor<2xi32> {
  %r = linalg.reduce {arith.maxsi} ins(%a : tensor<2x2xi32, #S>) outs(%o : tensor<2xi32>) dimensions = [1]
  return %r : tensor<2xi32>
}

// -----

// sparse times dense output
// f([2, 0, 3], [5, 5, 5]) == [10, 0, 15]
#S = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
#id = affine_map<(i) -> (i)>
func.func @f(%a: tensor<3xi32, #S>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]} ins(%a : tensor<3xi32, #S>) outs(%b : tensor<3xi32>) {
  ^bb0(%x: i32, %o: i32):
    %v = arith.muli %x, %o : i32
    linalg.yield %v : i32
  } -> tensor<3xi32>
  return %r : tensor<3xi32>
}
