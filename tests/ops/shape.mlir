// extent tensors
// f(np.arange(3).reshape(3, 1), [2, 1, 4], 0) == [3, 1], [2, 3, 4], True, False, 3, 24, 2, 3, [2, 1, 4], [4, 5]
// f(np.ones((3, 2)), [2, 1, 4], 0) raises ValueError
!e = tensor<?xindex>
func.func @f(%x: tensor<?x?xf32>, %b: !e, %i: index) -> (tensor<2xindex>, !e, i1, i1, index, index, index, index, !e, tensor<2xindex>) {
  %a = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
  %broadcast = shape.broadcast %a, %b : tensor<2xindex>, !e -> !e
  %is_broadcastable = shape.is_broadcastable %a, %b : tensor<2xindex>, !e
  %shape_eq = shape.shape_eq %a, %b : tensor<2xindex>, !e
  %rank = shape.rank %b : !e -> index
  %num_elements = shape.num_elements %broadcast : !e -> index
  %get_extent = shape.get_extent %b, %i : !e, index -> index
  %dim = shape.dim %x, %i : tensor<?x?xf32>, index -> index
  %any = shape.any %b, %b : !e, !e -> !e
  %const_shape = shape.const_shape [4, 5] : tensor<2xindex>
  return %a, %broadcast, %is_broadcastable, %shape_eq, %rank, %num_elements, %get_extent, %dim, %any, %const_shape : tensor<2xindex>, !e, i1, i1, index, index, index, index, !e, tensor<2xindex>
}

// -----

// sizes
// f(7) == 9, 14, 3, 7, 2, 7
!s = !shape.size
func.func @f(%n: index) -> (index, index, index, index, index, index) {
  %a = shape.index_to_size %n
  %b = shape.const_size 2
  %add_size = shape.add %a, %b : !s, !s -> !s
  %add = shape.size_to_index %add_size : !s
  %mul_size = shape.mul %a, %b : !s, !s -> !s
  %mul = shape.size_to_index %mul_size : !s
  %div_size = shape.div %a, %b : !s, !s -> !s
  %div = shape.size_to_index %div_size : !s
  %max_size = shape.max %a, %b : !s, !s -> !s
  %max = shape.size_to_index %max_size : !s
  %min_size = shape.min %a, %b : !s, !s -> !s
  %min = shape.size_to_index %min_size : !s
  %meet_size = shape.meet %a, %a : !s, !s -> !s
  %meet = shape.size_to_index %meet_size : !s
  return %add, %mul, %div, %max, %min, %meet : index, index, index, index, index, index
}

// -----

// shapes, through a call and a loop
// f([2, 3, 4], np.ones((5, 1, 4)), -1, [6, 7]) == [2, 3, 2, 3], [4], [5, 3, 4], [9, 0], [6, 7]
!s = !shape.shape
!e = tensor<?xindex>
func.func private @twice(%a: !s) -> !s {
  %r = shape.concat %a, %a : !s, !s -> !s
  return %r : !s
}
func.func @f(%e: !e, %x: tensor<*xf32>, %at: index, %n: tensor<2xi32>) -> (!e, !e, !e, tensor<2xindex>, tensor<2xindex>) {
  %a = shape.from_extent_tensor %e : !e
  %b = shape.shape_of %x : tensor<*xf32> -> !s
  %head, %tail = "shape.split_at"(%a, %at) : (!s, index) -> (!s, !s)
  %both = func.call @twice(%head) : (!s) -> !s
  %larger = shape.max %a, %b : !s, !s -> !s
  %same = shape.meet %a, %a : !s, !s -> !s
  %zero = shape.const_size 0
  %sum = shape.reduce(%same, %zero) : !s -> !shape.size {
^bb0(%i: index, %extent: !shape.size, %s: !shape.size):
    %t = shape.add %s, %extent : !shape.size, !shape.size -> !shape.size
    shape.yield %t : !shape.size
  }
  %made = shape.from_extents %sum, %zero : !shape.size, !shape.size
  %to_extent_tensor = shape.to_extent_tensor %both : !s -> !e
  %to_extent_tensor2 = shape.to_extent_tensor %tail : !s -> !e
  %to_extent_tensor3 = shape.to_extent_tensor %larger : !s -> !e
  %to_extent_tensor4 = shape.to_extent_tensor %made : !s -> tensor<2xindex>
  %value_as_shape = shape.value_as_shape %n : tensor<2xi32> -> tensor<2xindex>
  return %to_extent_tensor, %to_extent_tensor2, %to_extent_tensor3, %to_extent_tensor4, %value_as_shape : !e, !e, !e, tensor<2xindex>, tensor<2xindex>
}

// -----

// constraints
// f([2, 1], [3], [2, 1], True) == [2, 3]
// f([2, 2], [3], [2, 2], True) raises ValueError
// f([2, 1], [3], [2], True) raises ValueError
// f([2, 1], [3], [2, 1], False) raises ValueError
!e = tensor<?xindex>
func.func @f(%a: !e, %b: !e, %c: !e, %ok: i1) -> !e {
  %fits = shape.cstr_broadcastable %a, %b : !e, !e
  %equal = shape.cstr_eq %a, %c : !e, !e
  %holds = shape.cstr_require %ok, "not ok"
  %true = shape.const_witness true
  %all = shape.assuming_all %fits, %equal, %holds, %true
  %r = shape.assuming %all -> !e {
    %t = shape.broadcast %a, %b : !e, !e -> !e
    shape.assuming_yield %t : !e
  }
  return %r : !e
}

// -----

// a value with its shape, beside a library of shape functions
// f([1, 2], [2]) == [1, 2], [2]
// f([1, 2], [3]) raises ValueError
shape.function_library @library {
  func @same(%x: !shape.value_shape) -> !shape.shape {
    %r = shape.shape_of %x : !shape.value_shape -> !shape.shape
    return %r : !shape.shape
  }
} mapping {math.exp = @same}
func.func @f(%x: tensor<?xf32>, %e: tensor<1xindex>) -> (tensor<?xf32>, tensor<1xindex>) {
  %pair = shape.with_shape %x, %e : tensor<?xf32>, tensor<1xindex>
  %shape = shape.shape_of %pair : !shape.value_shape -> !shape.shape
  %value_of = shape.value_of %pair : tensor<?xf32>
  %to_extent_tensor = shape.to_extent_tensor %shape : !shape.shape -> tensor<1xindex>
  return %value_of, %to_extent_tensor : tensor<?xf32>, tensor<1xindex>
}

// -----

// printing
// f([2, 3]) prints '( 2, 3 )\n2\n'
func.func @f(%e: tensor<?xindex>) {
  %shape = shape.from_extent_tensor %e : tensor<?xindex>
  %same = "shape.debug_print"(%shape) : (!shape.shape) -> !shape.shape
  %rank = shape.rank %same : !shape.shape -> !shape.size
  %size = "shape.debug_print"(%rank) : (!shape.size) -> !shape.size
  return
}

// -----

// the shape of a scalar
// f(1, [1, 2, 3]) == 1, [3]
func.func @f(%x: tensor<f32>, %m: memref<?xf32>) -> (index, tensor<?xindex>) {
  %none = shape.shape_of %x : tensor<f32> -> !shape.shape
  %row = shape.shape_of %m : memref<?xf32> -> !shape.shape
  %constant = shape.const_shape [] : !shape.shape
  %joined = shape.concat %row, %constant : !shape.shape, !shape.shape -> !shape.shape
  %common = shape.broadcast %none, %joined, %constant : !shape.shape, !shape.shape, !shape.shape -> !shape.shape
  %count = shape.num_elements %none : !shape.shape -> !shape.size
  %size_to_index = shape.size_to_index %count : !shape.size
  %to_extent_tensor = shape.to_extent_tensor %common : !shape.shape -> tensor<?xindex>
  return %size_to_index, %to_extent_tensor : index, tensor<?xindex>
}

// -----

// a value of unknown type
// refused: shape.value_of
// because: a !shape.value_shape does not say what its elements are
// error: has no element type
func.func @f(%x: !shape.value_shape) -> tensor<?xf32> {
  %value_of = shape.value_of %x : tensor<?xf32>
  return %value_of : tensor<?xf32>
}
