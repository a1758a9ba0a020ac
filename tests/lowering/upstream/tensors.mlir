// strided insert of pad into fill
// f([1, 2]) == [0, 0, 1, 0, 2, 0]
func.func @f(%x: tensor<2xi32>) -> tensor<6xi32> {
  %zero = arith.constant 0 : i32
  %e = tensor.empty() : tensor<6xi32>
  %d = linalg.fill ins(%zero : i32) outs(%e : tensor<6xi32>) -> tensor<6xi32>
  %p = tensor.pad %x low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : i32
  } : tensor<2xi32> to tensor<3xi32>
  %r = tensor.insert_slice %p into %d[0] [3] [2] : tensor<3xi32> into tensor<6xi32>
  return %r : tensor<6xi32>
}

// -----

// size of partly written result
// f([1, 2], [0, 0, 0, 0, 0, 0]) == 6
func.func @f(%x: tensor<?xi32>, %o: tensor<?xi32>) -> index {
  %c0 = arith.constant 0 : index
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<?xi32>) outs(%o : tensor<?xi32>) {
  ^bb0(%a: i32, %b: i32):
    %s = arith.addi %a, %b : i32
    linalg.yield %s : i32
  } -> tensor<?xi32>
  %n = tensor.dim %r, %c0 : tensor<?xi32>
  return %n : index
}

// -----

// elementwise of partly written result
// f([1, 2], [5, 5, 5, 5, 5]) == [12, 10, 14, 10, 10]
func.func @f(%x: tensor<?xi32>, %o: tensor<?xi32>) -> tensor<?xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (2 * i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<?xi32>) outs(%o : tensor<?xi32>) {
  ^bb0(%a: i32, %b: i32):
    %s = arith.addi %a, %b : i32
    linalg.yield %s : i32
  } -> tensor<?xi32>
  %n = arith.addi %r, %r : tensor<?xi32>
  return %n : tensor<?xi32>
}

// -----

// extract of generate that loads
// f([1, 2], 0) == 1
func.func @f(%m: memref<2xi32>, %i: index) -> i32 {
  %t = tensor.generate {
  ^bb0(%k: index):
    %v = memref.load %m[%k] : memref<2xi32>
    tensor.yield %v : i32
  } : tensor<2xi32>
  %c = arith.constant 99 : i32
  memref.store %c, %m[%i] : memref<2xi32>
  %r = tensor.extract %t[%i] : tensor<2xi32>
  return %r : i32
}

// -----

// load of to buffer after store
// f(1, 0) == 99
func.func @f(%s: i32, %i: index) -> i32 {
  %t = tensor.from_elements %s, %s : tensor<2xi32>
  %m = bufferization.to_buffer %t : tensor<2xi32> to memref<2xi32>
  %c = arith.constant 99 : i32
  memref.store %c, %m[%i] : memref<2xi32>
  %r = memref.load %m[%i] : memref<2xi32>
  return %r : i32
}

// -----

// insert slice keeps wrong unit axis
// f([[[0, 0], [0, 0], [0, 0]]], [[7, 8, 9]], 3) == [[[7, 0], [8, 0], [9, 0]]]
func.func @f(%t: tensor<1x3x2xi32>, %x: tensor<1x?xi32>, %n: index) -> tensor<1x3x2xi32> {
  %c0 = arith.constant 0 : index
  %r = tensor.insert_slice %x into %t[%c0, 0, 0] [1, %n, 1] [1, 1, 1] : tensor<1x?xi32> into tensor<1x3x2xi32>
  return %r : tensor<1x3x2xi32>
}

// -----

// slice bufferizes to invalid subview
// f([[[[1]], [[2]]], [[[3]], [[4]]]], [[[0]]]) == [[[[1]], [[2]]], [[[3]], [[0]]]]
func.func @f(%t: tensor<2x2x1x1xi32>, %x: tensor<1x1x1xi32>) -> tensor<2x2x1x1xi32> {
  %r = tensor.insert_slice %x into %t[1, 1, 0, 0] [1, 1, 1, 1] [1, 1, 2, 1] : tensor<1x1x1xi32> into tensor<2x2x1x1xi32>
  return %r : tensor<2x2x1x1xi32>
}

// -----

// reinterpret cast to the same type
// f([1, 2, 3, 4, 5, 6, 7, 8], 2) == [1, 3]
func.func @f(%b: memref<8xi32>, %s: index) -> memref<2xi32, strided<[?], offset: ?>> {
  %v = memref.subview %b[0] [2] [1] : memref<8xi32> to memref<2xi32, strided<[1]>>
  %w = memref.cast %v : memref<2xi32, strided<[1]>> to memref<2xi32, strided<[?], offset: ?>>
  %r = func.call @g(%w, %s) : (memref<2xi32, strided<[?], offset: ?>>, index) -> memref<2xi32, strided<[?], offset: ?>>
  return %r : memref<2xi32, strided<[?], offset: ?>>
}
func.func @g(%w: memref<2xi32, strided<[?], offset: ?>>, %s: index) -> memref<2xi32, strided<[?], offset: ?>> {
  %r = memref.reinterpret_cast %w to offset: [0], sizes: [2], strides: [%s] : memref<2xi32, strided<[?], offset: ?>> to memref<2xi32, strided<[?], offset: ?>>
  return %r : memref<2xi32, strided<[?], offset: ?>>
}

// -----

// collapse of dynamic unit axis
// f([[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]], 3, 1) == [1, 5, 9]
func.func @f(%b: memref<3x4xi32>, %n: index, %m: index) -> memref<?xi32, strided<[?]>> {
  %s = memref.subview %b[0, 0] [%n, %m] [1, 1] : memref<3x4xi32> to memref<?x?xi32, strided<[4, 1]>>
  %r = memref.collapse_shape %s [[0, 1]] : memref<?x?xi32, strided<[4, 1]>> into memref<?xi32, strided<[?]>>
  return %r : memref<?xi32, strided<[?]>>
}

// -----

// reduce over nothing keeps init
// f([[], []], [5, 6]) == [5, 6]
func.func @f(%x: tensor<2x?xi32>, %o: tensor<2xi32>) -> tensor<2xi32> {
  %r = linalg.reduce ins(%x : tensor<2x?xi32>) outs(%o : tensor<2xi32>) dimensions = [1] (%a: i32, %b: i32) {
    linalg.yield %a : i32
  }
  return %r : tensor<2xi32>
}

// -----

// fusion never ends
// f([1, 2], 0) == [1, 2]
func.func @f(%x: tensor<?xi32>, %s: i32) -> tensor<?xi32> {
  %c2 = arith.constant 2 : index
  %o = tensor.splat %s[%c2] : tensor<?xi32>
  %r = arith.addi %o, %x : tensor<?xi32>
  return %r : tensor<?xi32>
}

// -----

// expand shape with static entries
// f([1, 2, 3, 4, 5, 6]) == [[1, 2, 3], [4, 5, 6]]
func.func @f(%t: tensor<?xi32>) -> tensor<?x?xi32> {
  %two = arith.constant 2 : index
  %three = arith.constant 3 : index
  %e = tensor.expand_shape %t [[0, 1, 2]] output_shape [%two, 1, %three] : tensor<?xi32> into tensor<?x1x?xi32>
  %r = tensor.collapse_shape %e [[0, 1], [2]] : tensor<?x1x?xi32> into tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}

// -----

// from elements with poison
// f(1) == 1
func.func @f(%i: index) -> i32 {
  %p = ub.poison : i32
  %c = arith.constant 1 : i32
  %t = tensor.from_elements %p, %c : tensor<2xi32>
  %r = tensor.extract %t[%i] : tensor<2xi32>
  return %r : i32
}

// -----

// slice at poison offset
// f([1, 2], 0) == [1]
func.func @f(%t: tensor<2xi32>, %c: i1) -> tensor<1xi32> {
  %r = scf.if %c -> tensor<1xi32> {
    %p = ub.poison : index
    %x = tensor.extract_slice %t[%p] [1] [1] : tensor<2xi32> to tensor<1xi32>
    scf.yield %x : tensor<1xi32>
  } else {
    %x = tensor.extract_slice %t[0] [1] [1] : tensor<2xi32> to tensor<1xi32>
    scf.yield %x : tensor<1xi32>
  }
  return %r : tensor<1xi32>
}

// -----

// fill copy
// f(-56) == [200, 200]
func.func @f(%s: i8) -> tensor<2xi32> {
  %e = tensor.empty() : tensor<2xi8>
  %o = tensor.empty() : tensor<2xi32>
  %a = linalg.fill ins(%s : i8) outs(%e : tensor<2xi8>) -> tensor<2xi8>
  %r = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%a : tensor<2xi8>) outs(%o : tensor<2xi32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}

// -----

// concat of fills
// f(7, 2) == [[7, 7], [7, 7]]
func.func @f(%s: i32, %n: index) -> tensor<?x2xi32> {
  %e = tensor.empty() : tensor<2xi32>
  %a = linalg.fill ins(%s : i32) outs(%e : tensor<2xi32>) -> tensor<2xi32>
  %c = tensor.concat dim(0) %a, %a : (tensor<2xi32>, tensor<2xi32>) -> tensor<?xi32>
  %r = tensor.expand_shape %c [[0, 1]] output_shape [%n, 2] : tensor<?xi32> into tensor<?x2xi32>
  return %r : tensor<?x2xi32>
}

// -----

// extract slice unit axis
// f([[[1, 2], [3, 4], [5, 6]]], 3) == [[1, 3, 5]]
func.func @f(%t: tensor<1x3x2xi32>, %n: index) -> tensor<1x?xi32> {
  %c0 = arith.constant 0 : index
  %r = tensor.extract_slice %t[%c0, 0, 0] [1, %n, 1] [1, 1, 1] : tensor<1x3x2xi32> to tensor<1x?xi32>
  return %r : tensor<1x?xi32>
}

// -----

// subview unit axis
// f([[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]], [[13, 14, 15, 16], [17, 18, 19, 20], [21, 22, 23, 24]]], 3) == [[15, 19, 23]]
func.func @f(%x: memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>>, %n: index) -> memref<1x?xi32, strided<[?, ?], offset: ?>> {
  %row = memref.subview %x[1, 0, 2] [1, %n, 1] [1, 1, 1] : memref<?x?x?xi32, strided<[?, ?, ?], offset: ?>> to memref<1x?xi32, strided<[?, ?], offset: ?>>
  return %row : memref<1x?xi32, strided<[?, ?], offset: ?>>
}

// -----

// materialize in merged empties
// f([1, 2], [3, 4]) == [1, 2], [3, 4]
func.func @f(%a: tensor<2xi32>, %b: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %e = tensor.empty() : tensor<2xi32>
  %g = tensor.empty() : tensor<2xi32>
  %r = bufferization.materialize_in_destination %a in %e : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %s = bufferization.materialize_in_destination %b in %g : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %r, %s : tensor<2xi32>, tensor<2xi32>
}
