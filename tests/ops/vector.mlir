// rearranging
// f([1, 2, 3, 4], [5, 6, 7, 8], 9, 2) == [[1, 3], [2, 4]], [8, 1], [1, 5, 2, 6, 3, 7, 4, 8], [2, 4], 3, [1, 2, 9, 4], [2, 3], [5, 6, 1, 3], [[2, 4], [2, 4]], [17179869186], [4, 9], [0, 1, 2]
!v = vector<4xi32>
!m = vector<2x2xi32>
func.func @f(%a: !v, %b: !v, %k: i32, %i: index) -> (!m, vector<2xi32>, vector<8xi32>, vector<2xi32>, i32, !v, vector<2xi32>, !v, !m, vector<1xi64>, vector<2xi32>, vector<3xindex>) {
  %m = vector.shape_cast %a : !v to !m
  %transpose = vector.transpose %m, [1, 0] : !m to !m
  %shuffle = vector.shuffle %a, %b [7, 0] : !v, !v
  %interleave = vector.interleave %a, %b : !v -> vector<8xi32>
  %even, %odd = vector.deinterleave %a : !v -> vector<2xi32>
  %extract = vector.extract %a[%i] : i32 from !v
  %insert = vector.insert %k, %a[%i] : i32 into !v
  %extract_strided_slice = vector.extract_strided_slice %a {offsets = [1], sizes = [2], strides = [1]} : !v to vector<2xi32>
  %insert_strided_slice = vector.insert_strided_slice %even, %b {offsets = [2], strides = [1]} : vector<2xi32> into !v
  %broadcast = vector.broadcast %odd : vector<2xi32> to !m
  %bitcast = vector.bitcast %odd : vector<2xi32> to vector<1xi64>
  %e:4 = vector.to_elements %a : !v
  %from_elements = vector.from_elements %e#3, %k : vector<2xi32>
  %step = vector.step : vector<3xindex>
  return %transpose, %shuffle, %interleave, %odd, %extract, %insert, %extract_strided_slice, %insert_strided_slice, %broadcast, %bitcast, %from_elements, %step : !m, vector<2xi32>, vector<8xi32>, vector<2xi32>, i32, !v, vector<2xi32>, !v, !m, vector<1xi64>, vector<2xi32>, vector<3xindex>
}

// -----

// arithmetic
// f([1, 2], [[3, 4], [5, 6]], 1) == [2, 6], [[4, 6], [7, 10]], 3, [12, 60], [12, 19], [[3, 4], [8, 10]], 1
!v = vector<2xf32>
!m = vector<2x2xf32>
func.func @f(%a: !v, %m: !m, %n: index) -> (!v, !m, f32, !v, !v, !m, f32) {
  %fma = vector.fma %a, %a, %a : !v
  %outerproduct = vector.outerproduct %a, %a, %m : !v, !v
  %reduction = vector.reduction <add>, %a : !v into f32
  %multi_reduction = vector.multi_reduction <mul>, %m, %a [1] : !m to !v
  %contract = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]} %m, %a, %a : !m, !v into !v
  %sums, %last = vector.scan <add>, %m, %a {inclusive = true, reduction_dim = 0} : !m, !v
  %mask = vector.create_mask %n : vector<2xi1>
  %masked = vector.mask %mask { vector.reduction <add>, %a : !v into f32 } : vector<2xi1> -> f32
  return %fma, %outerproduct, %reduction, %multi_reduction, %contract, %sums, %masked : !v, !m, f32, !v, !v, !m, f32
}

// -----

// memory
// f([1, 2, 3, 4], np.zeros((5, 4)), [0, 1, 0, 1], [3, 2, 1, 0], -1) == [3, 4, -1, -1], [3, 2, 1, 4], [3, 1, 1, 2], [4, 3, 2, 0], [[1, 2, 3, 4], [0, 0, 1, 2], [0, 2, 0, 4], [2, 4, 0, 0], [0, 3, 2, 1]], [1, 2, 3, 4]
!v = vector<4xi32>
!m = memref<4xi32>
!b = vector<4xi1>
func.func @f(%x: !m, %y: memref<5x4xi32>, %mask: !b, %at: !v, %pad: i32) -> (!v, !v, !v, !v, memref<5x4xi32>, !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %v = vector.load %x[%c0] : !m, !v
  %three = vector.constant_mask [3] : !b
  %transfer_read = vector.transfer_read %x[%c2], %pad : !m, !v
  %maskedload = vector.maskedload %x[%c0], %mask, %at : !m, !b, !v into !v
  %expandload = vector.expandload %x[%c0], %mask, %at : !m, !b, !v into !v
  %gather = vector.gather %x[%c0] [%at], %three, %at : !m, !v, !b, !v into !v
  vector.store %v, %y[%c0, %c0] : memref<5x4xi32>, !v
  vector.transfer_write %v, %y[%c1, %c2] : !v, memref<5x4xi32>
  vector.maskedstore %y[%c2, %c0], %mask, %v : memref<5x4xi32>, !b, !v
  vector.compressstore %y[%c3, %c0], %mask, %v : memref<5x4xi32>, !b, !v
  vector.scatter %y[%c4, %c0] [%at], %three, %v : memref<5x4xi32>, !v, !b, !v
  %stack = memref.alloca() {alignment = 16} : !m
  memref.copy %x, %stack : !m to !m
  %whole = vector.type_cast %stack : !m to memref<!v>
  %load = memref.load %whole[] : memref<!v>
  return %transfer_read, %maskedload, %expandload, %gather, %y, %load : !v, !v, !v, !v, memref<5x4xi32>, !v
}

// -----

// printing
// f([1, 2]) prints '( 1, 2 )\n'
func.func @f(%a: vector<2xi32>) {
  vector.print %a : vector<2xi32>
  return
}

// -----

// scalable vectors
// refused: vector.vscale vector.scalable.*
// because: x86 has no scalable vectors
// error: scalable vectors are not supported
func.func @f() -> index {
  %vscale = vector.vscale
  return %vscale : index
}
