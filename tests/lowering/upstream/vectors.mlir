// strided slice of insert chain
// f([0, 0, 0, 0, 0, 0], [1, 2, 3, 4], [8, 9]) == [2, 8, 9]
func.func @f(%d: vector<6xi32>, %a: vector<4xi32>, %b: vector<2xi32>) -> vector<3xi32> {
  %0 = vector.insert_strided_slice %a, %d {offsets = [0], strides = [1]} : vector<4xi32> into vector<6xi32>
  %1 = vector.insert_strided_slice %b, %0 {offsets = [2], strides = [1]} : vector<2xi32> into vector<6xi32>
  %r = vector.extract_strided_slice %1 {offsets = [1], sizes = [3], strides = [1]} : vector<6xi32> to vector<3xi32>
  return %r : vector<3xi32>
}

// -----

// strided slice with short offsets
// f([[1, 2, 3], [4, 5, 6]], 43) == [[1, 2, 43]]
func.func @f(%d: vector<2x3xi32>, %s: i32) -> vector<1x3xi32> {
  %column = vector.broadcast %s : i32 to vector<2x1xi32>
  %v = vector.insert_strided_slice %column, %d {offsets = [0, 2], strides = [1, 1]} : vector<2x1xi32> into vector<2x3xi32>
  %r = vector.extract_strided_slice %v {offsets = [0], sizes = [1], strides = [1]} : vector<2x3xi32> to vector<1x3xi32>
  return %r : vector<1x3xi32>
}

// -----

// read past a permuted write
// f([[0], [0], [0]], [1, 2], [5, 6]) == [1, 5]
func.func @f(%t: tensor<3x1xi32>, %a: vector<2xi32>, %b: vector<2xi32>) -> vector<2xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0 : i32
  %t1 = vector.transfer_write %a, %t[%c0, %c0] {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>} : vector<2xi32>, tensor<3x1xi32>
  %t2 = vector.transfer_write %b, %t1[%c1, %c0] {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>} : vector<2xi32>, tensor<3x1xi32>
  %r = vector.transfer_read %t2[%c0, %c0], %pad {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>} : tensor<3x1xi32>, vector<2xi32>
  return %r : vector<2xi32>
}

// -----

// region masked read of a write
// f([9, 9, 9, 9], [1, 2, 3, 4], 2) == [1, 2, -1, -1]
func.func @f(%t: tensor<4xi32>, %v: vector<4xi32>, %n: index) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %m = vector.create_mask %n : vector<4xi1>
  %w = vector.transfer_write %v, %t[%c0] {in_bounds = [true]} : vector<4xi32>, tensor<4xi32>
  %r = vector.mask %m { vector.transfer_read %w[%c0], %pad {in_bounds = [true]} : tensor<4xi32>, vector<4xi32> } : vector<4xi1> -> vector<4xi32>
  return %r : vector<4xi32>
}

// -----

// region masked write after write
// f([9, 9, 9, 9], [1, 2, 3, 4], [5, 6, 7, 8], 2) == [5, 6, 3, 4]
func.func @f(%t: tensor<4xi32>, %a: vector<4xi32>, %b: vector<4xi32>, %n: index) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %m = vector.create_mask %n : vector<4xi1>
  %w = vector.transfer_write %a, %t[%c0] {in_bounds = [true]} : vector<4xi32>, tensor<4xi32>
  %r = vector.mask %m { vector.transfer_write %b, %w[%c0] {in_bounds = [true]} : vector<4xi32>, tensor<4xi32> } : vector<4xi1> -> tensor<4xi32>
  return %r : tensor<4xi32>
}

// -----

// region masked permuted read
// f([[0, 0], [0, 0]], [[1, 2], [3, 4]], 1) == [[1, -1], [2, -1]]
func.func @f(%t: tensor<2x2xi32>, %v: vector<2x2xi32>, %n: index) -> vector<2x2xi32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -1 : i32
  %m = vector.create_mask %n, %c2 : vector<2x2xi1>
  %w = vector.transfer_write %v, %t[%c0, %c0] {in_bounds = [true, true]} : vector<2x2xi32>, tensor<2x2xi32>
  %r = vector.mask %m { vector.transfer_read %w[%c0, %c0], %pad {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (j, i)>} : tensor<2x2xi32>, vector<2x2xi32> } : vector<2x2xi1> -> vector<2x2xi32>
  return %r : vector<2x2xi32>
}

// -----

// contract of other kind plus add
// f([[1, 2], [3, 4]], [3, 4], [100, 100]) == [108, 116]
func.func @f(%a: vector<2x2xi32>, %b: vector<2xi32>, %c: vector<2xi32>) -> vector<2xi32> {
  %zero = arith.constant dense<0> : vector<2xi32>
  %p = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"], kind = #vector.kind<maxsi>} %a, %b, %zero : vector<2x2xi32>, vector<2xi32> into vector<2xi32>
  %r = arith.addi %p, %c : vector<2xi32>
  return %r : vector<2xi32>
}

// -----

// contract with zero operand plus add
// f([[1, 2], [3, 4]], [10, 20]) == [10, 20]
func.func @f(%a: vector<2x2xi32>, %c: vector<2xi32>) -> vector<2xi32> {
  %zero = arith.constant dense<0> : vector<2xi32>
  %p = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]} %a, %zero, %zero : vector<2x2xi32>, vector<2xi32> into vector<2xi32>
  %r = arith.addi %p, %c : vector<2xi32>
  return %r : vector<2xi32>
}

// -----

// contract plus addf reassociates
// f([1, 1], [1, 1], 16777216) == 16777218
func.func @f(%a: vector<2xf32>, %b: vector<2xf32>, %c: f32) -> i32 {
  %zero = arith.constant 0.0 : f32
  %p = vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]} %a, %b, %zero : vector<2xf32>, vector<2xf32> into f32
  %r = arith.addf %p, %c : f32
  %i = arith.fptosi %r : f32 to i32
  return %i : i32
}

// -----

// masked multi reduction of unit axes
// f([[42]], [23], [[0]]) == [23]
func.func @f(%v: vector<1x1xi32>, %acc: vector<1xi32>, %m: vector<1x1xi1>) -> vector<1xi32> {
  %r = vector.mask %m { vector.multi_reduction <add>, %v, %acc [0] : vector<1x1xi32> to vector<1xi32> } : vector<1x1xi1> -> vector<1xi32>
  return %r : vector<1xi32>
}

// -----

// masked reduction of one lane
// f([5], [0]) == 0
func.func @f(%v: vector<1xi32>, %m: vector<1xi1>) -> i32 {
  %r = vector.mask %m { vector.reduction <add>, %v : vector<1xi32> into i32 } : vector<1xi1> -> i32
  return %r : i32
}

// -----

// multi reduction over no axes
// f([1, 2], [10, 20]) == [11, 22]
func.func @f(%a: vector<2xi32>, %acc: vector<2xi32>) -> vector<2xi32> {
  %r = vector.multi_reduction <add>, %a, %acc [] : vector<2xi32> to vector<2xi32>
  return %r : vector<2xi32>
}

// -----

// masked transposing transfer
// f([[[1], [2]], [[3], [4]]], [[1, 1], [0, 0]]) == [[1, 0], [2, 0]]
func.func @f(%b: memref<2x2x1xi32>, %m: vector<2x2xi1>) -> vector<2x2xi32> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %r = vector.transfer_read %b[%c0, %c0, %c0], %pad, %m {in_bounds = [true, true], permutation_map = affine_map<(i, j, k) -> (j, i)>} : memref<2x2x1xi32>, vector<2x2xi32>
  return %r : vector<2x2xi32>
}

// -----

// masked write that skips an axis
// f([[[[0, 0]], [[0, 0]]]], [[1, 2], [3, 4]], [[1, 0], [0, 1]]) == [[[[1, 0]], [[0, 4]]]]
func.func @f(%b: memref<1x2x1x2xi32, strided<[?, ?, ?, ?]>>, %v: vector<2x2xi32>, %m: vector<2x2xi1>) -> memref<1x2x1x2xi32, strided<[?, ?, ?, ?]>> {
  %c0 = arith.constant 0 : index
  vector.transfer_write %v, %b[%c0, %c0, %c0, %c0], %m {in_bounds = [true, true], permutation_map = affine_map<(h, i, j, k) -> (i, k)>} : vector<2x2xi32>, memref<1x2x1x2xi32, strided<[?, ?, ?, ?]>>
  return %b : memref<1x2x1x2xi32, strided<[?, ?, ?, ?]>>
}

// -----

// mask around gather
// f([10, 20, 30, 40], [3, 2, 1, 0], [1, 0, 1, 0], [1, 1, 1, 1], [7, 7, 7, 7]) == [40, 7, 20, 7]
func.func @f(%b: memref<4xi32>, %i: vector<4xi32>, %inner: vector<4xi1>, %outer: vector<4xi1>, %pass: vector<4xi32>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %r = vector.mask %outer { vector.gather %b[%c0] [%i], %inner, %pass : memref<4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32> } : vector<4xi1> -> vector<4xi32>
  return %r : vector<4xi32>
}

// -----

// mask around masked transfer
// f([9, 9, 9, 9], [1, 2, 3, 4], [1, 0, 1, 0], [1, 1, 1, 0]) == [1, 9, 3, 9]
func.func @f(%b: memref<4xi32>, %v: vector<4xi32>, %inner: vector<4xi1>, %outer: vector<4xi1>) -> memref<4xi32> {
  %c0 = arith.constant 0 : index
  vector.mask %outer { vector.transfer_write %v, %b[%c0], %inner {in_bounds = [true]} : vector<4xi32>, memref<4xi32> } : vector<4xi1>
  return %b : memref<4xi32>
}

// -----

// contiguous gather of strided
// f([1, 2, 3, 4, 5, 6, 7, 8], [1, 1, 1, 0]) == [1, 3, 5, 0]
func.func @f(%t: tensor<8xi32>, %m: vector<4xi1>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0> : vector<4xi32>
  %i = arith.constant dense<[0, 1, 2, 3]> : vector<4xi32>
  %s = tensor.extract_slice %t[0] [4] [2] : tensor<8xi32> to tensor<4xi32>
  %r = vector.gather %s[%c0] [%i], %m, %zero : tensor<4xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  return %r : vector<4xi32>
}

// -----

// contiguous scatter to strided
// f([0, 0, 0, 0, 0, 0, 0, 0], [1, 2, 3, 4], [1, 1, 1, 0]) == [1, 0, 2, 0, 3, 0, 0, 0]
func.func @f(%b: memref<8xi32>, %v: vector<4xi32>, %m: vector<4xi1>) -> memref<8xi32> {
  %c0 = arith.constant 0 : index
  %i = arith.constant dense<[0, 1, 2, 3]> : vector<4xi32>
  %s = memref.subview %b[0] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2]>>
  vector.scatter %s[%c0] [%i], %m, %v : memref<4xi32, strided<[2]>>, vector<4xi32>, vector<4xi1>, vector<4xi32>
  return %b : memref<8xi32>
}

// -----

// expandload of strided
// f([1, 2, 3, 4, 5, 6, 7, 8], [1, 0, 1, 1]) == [1, 0, 3, 5]
func.func @f(%b: memref<8xi32>, %m: vector<4xi1>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0> : vector<4xi32>
  %s = memref.subview %b[0] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2]>>
  %r = vector.expandload %s[%c0], %m, %zero : memref<4xi32, strided<[2]>>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  return %r : vector<4xi32>
}

// -----

// compressstore to strided
// f([0, 0, 0, 0, 0, 0, 0, 0], [1, 2, 3, 4], [1, 0, 1, 1]) == [1, 0, 3, 0, 4, 0, 0, 0]
func.func @f(%b: memref<8xi32>, %v: vector<4xi32>, %m: vector<4xi1>) -> memref<8xi32> {
  %c0 = arith.constant 0 : index
  %s = memref.subview %b[0] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2]>>
  vector.compressstore %s[%c0], %m, %v : memref<4xi32, strided<[2]>>, vector<4xi1>, vector<4xi32>
  return %b : memref<8xi32>
}

// -----

// vector access of padded elements
// f([1, 2, 3, 4]) == [1, 2, 3, 4]
func.func @f(%v: vector<4xi32>) -> memref<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %b = memref.alloc() : memref<4xi24>
  %o = memref.alloc() : memref<4xi32>
  %n = arith.trunci %v : vector<4xi32> to vector<4xi24>
  vector.store %n, %b[%c0] : memref<4xi24>, vector<4xi24>
  scf.for %i = %c0 to %c4 step %c1 {
    %x = memref.load %b[%i] : memref<4xi24>
    %y = arith.extui %x : i24 to i32
    memref.store %y, %o[%i] : memref<4xi32>
  }
  return %o : memref<4xi32>
}

// -----

// sum of negative zeros
// f([-0.0, -0.0]) == -0.0
func.func @f(%v: vector<2xf32>) -> f32 {
  %r = vector.reduction <add>, %v : vector<2xf32> into f32
  return %r : f32
}

// -----

// insert poison into constant
// f(1) == 2
func.func @f(%i: index) -> i32 {
  %c = arith.constant dense<[1, 2]> : vector<2xi32>
  %p = ub.poison : i32
  %v = vector.insert %p, %c[0] : i32 into vector<2xi32>
  %r = vector.extract %v[%i] : i32 from vector<2xi32>
  return %r : i32
}

// -----

// extract of 0d shuffle
// f(1, 2) == 2
func.func @f(%a: vector<i32>, %b: vector<i32>) -> i32 {
  %s = vector.shuffle %a, %b [0, 1] : vector<i32>, vector<i32>
  %r = vector.extract %s[1] : i32 from vector<2xi32>
  return %r : i32
}

// -----

// empty mask all true
// f([1, 2]) == [1, 2]
func.func @f(%v: vector<2xi32>) -> vector<2xi32> {
  %m = arith.constant dense<true> : vector<2xi1>
  %p = arith.constant dense<0> : vector<2xi32>
  %r = vector.mask %m, %p { vector.yield %v : vector<2xi32> } : vector<2xi1> -> vector<2xi32>
  return %r : vector<2xi32>
}

// -----

// masked write of read
// f([1, 2, 3, 4], [9, 9, 9, 9], 2) == [1, 2, 9, 9]
func.func @f(%from: tensor<4xi32>, %to: tensor<4xi32>, %n: index) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %m = vector.create_mask %n : vector<4xi1>
  %v = vector.transfer_read %from[%c0], %pad {in_bounds = [true]} : tensor<4xi32>, vector<4xi32>
  %r = vector.transfer_write %v, %to[%c0], %m {in_bounds = [true]} : vector<4xi32>, tensor<4xi32>
  return %r : tensor<4xi32>
}

// -----

// shape cast of broadcast
// f([[1], [2]]) == [[[1], [1]], [[2], [2]]]
func.func @f(%column: vector<2x1xi32>) -> vector<2x2x1xi32> {
  %wide = vector.broadcast %column : vector<2x1xi32> to vector<2x2xi32>
  %r = vector.shape_cast %wide : vector<2x2xi32> to vector<2x2x1xi32>
  return %r : vector<2x2x1xi32>
}

// -----

// maskedload strides
// f([1, 2, 3, 4, 5, 6, 7, 8], [1, 1, 1, 0]) == [1, 3, 5, 0]
func.func @f(%b: memref<8xi32>, %m: vector<4xi1>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0> : vector<4xi32>
  %s = memref.subview %b[0] [4] [2] : memref<8xi32> to memref<4xi32, strided<[2]>>
  %r = vector.maskedload %s[%c0], %m, %zero : memref<4xi32, strided<[2]>>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  return %r : vector<4xi32>
}

// -----

// masked maximumf
// f([-3, -2, 5], [1, 1, 0]) == -2
func.func @f(%v: vector<3xf32>, %m: vector<3xi1>) -> f32 {
  %r = vector.mask %m { vector.reduction <maximumf>, %v : vector<3xf32> into f32 } : vector<3xi1> -> f32
  return %r : f32
}

// -----

// bitcast of constant i3
// f(0) == [-15, 120, 21]
func.func @f(%x: i32) -> vector<3xi8> {
  %w = arith.constant dense<[1, 6, 3, 4, 7, 2, 5, 0]> : vector<8xi32>
  %c = arith.trunci %w : vector<8xi32> to vector<8xi3>
  %r = vector.bitcast %c : vector<8xi3> to vector<3xi8>
  return %r : vector<3xi8>
}

// -----

// cast folded into vector load
// f([1, 2, 3, 4]) == [1, 2, 3, 4]
func.func @f(%b: memref<4xi32, strided<[?]>>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %c = memref.cast %b : memref<4xi32, strided<[?]>> to memref<4xi32>
  %r = vector.load %c[%c0] : memref<4xi32>, vector<4xi32>
  return %r : vector<4xi32>
}
