// shapes and slices
// f(np.arange(6).reshape(2, 3), [3, 2], -1, 1) == [0, 1, 2, 3, 4, 5], [[0, 1], [2, 3], [4, 5]], [[0, 1], [2, 3], [4, 5]], 2, 2, 4, [[0, 1, 2], [3, -1, 5]], [3, 5], [[3, 1, 2], [5, 4, 5]], [[0, 1, 2], [3, 4294967295, 5]]
!t = tensor<2x3xi32>
func.func @f(%x: !t, %shape: tensor<2xindex>, %k: i32, %i: index) -> (tensor<6xi32>, tensor<3x2xi32>, tensor<?x?xi32>, index, index, i32, !t, tensor<2xi32>, !t, tensor<2x3xui32>) {
  %collapse_shape = tensor.collapse_shape %x [[0, 1]] : !t into tensor<6xi32>
  %expand_shape = tensor.expand_shape %collapse_shape [[0, 1]] output_shape [3, 2] : tensor<6xi32> into tensor<3x2xi32>
  %reshape = tensor.reshape %x(%shape) : (!t, tensor<2xindex>) -> tensor<?x?xi32>
  %dim = tensor.dim %reshape, %i : tensor<?x?xi32>
  %unranked = tensor.cast %x : !t to tensor<*xi32>
  %rank = tensor.rank %unranked : tensor<*xi32>
  %extract = tensor.extract %x[%i, %i] : !t
  %insert = tensor.insert %k into %x[%i, %i] : !t
  %extract_slice = tensor.extract_slice %x[%i, 0] [1, 2] [1, 2] : !t to tensor<2xi32>
  %insert_slice = tensor.insert_slice %extract_slice into %x[0, 0] [2, 1] [1, 1] : tensor<2xi32> into !t
  %bitcast = tensor.bitcast %insert : !t to tensor<2x3xui32>
  return %collapse_shape, %expand_shape, %reshape, %dim, %rank, %extract, %insert, %extract_slice, %insert_slice, %bitcast : tensor<6xi32>, tensor<3x2xi32>, tensor<?x?xi32>, index, index, i32, !t, tensor<2xi32>, !t, tensor<2x3xui32>
}

// -----

// building tensors
// f([5, 6, 7], [[2], [0]], 9, 2) == [9, 9], [9, 9], [7, 5], [9, 6, 9], [9, 5, 6, 7, 9, 9], [0, 1]
func.func @f(%x: tensor<3xi32>, %at: tensor<2x1xindex>, %k: i32, %n: index) -> (tensor<?xi32>, tensor<2xi32>, tensor<2xi32>, tensor<3xi32>, tensor<?xi32>, tensor<?xindex>) {
  %splat = tensor.splat %k[%n] : tensor<?xi32>
  %from_elements = tensor.from_elements %k, %k : tensor<2xi32>
  %gather = tensor.gather %x[%at] gather_dims([0]) : (tensor<3xi32>, tensor<2x1xindex>) -> tensor<2xi32>
  %scatter = tensor.scatter %from_elements into %x[%at] scatter_dims([0]) unique : (tensor<2xi32>, tensor<3xi32>, tensor<2x1xindex>) -> tensor<3xi32>
  %padded = tensor.pad %x low[1] high[%n] {
^bb0(%i: index):
    tensor.yield %k : i32
  } : tensor<3xi32> to tensor<?xi32>
  %range = tensor.generate %n {
^bb0(%i: index):
    tensor.yield %i : index
  } : tensor<?xindex>
  return %splat, %from_elements, %gather, %scatter, %padded, %range : tensor<?xi32>, tensor<2xi32>, tensor<2xi32>, tensor<3xi32>, tensor<?xi32>, tensor<?xindex>
}

// -----

// a concatenation whose last piece is empty
// f([5, 6], []) == [5, 6, 5, 6]
func.func @f(%x: tensor<2xi32>, %none: tensor<0xi32>) -> tensor<4xi32> {
  %empty = tensor.empty() : tensor<0xi32>
  %concat = tensor.concat dim(0) %x, %empty, %x, %none : (tensor<2xi32>, tensor<0xi32>, tensor<2xi32>, tensor<0xi32>) -> tensor<4xi32>
  return %concat : tensor<4xi32>
}

// -----

// empty slices at the end of a tensor
// f([5, 6], [], 1) == [5, 6], [], [], [5, 6]
func.func @f(%x: tensor<2xi32>, %none: tensor<0xi32>, %k: i32) -> (tensor<?xi32>, tensor<0xi32>, tensor<0xi32>, tensor<2xi32>) {
  %c2 = arith.constant 2 : index
  %dynamic = tensor.cast %none : tensor<0xi32> to tensor<?xi32>
  %concat = tensor.concat dim(0) %x, %dynamic : (tensor<2xi32>, tensor<?xi32>) -> tensor<?xi32>
  %concat2 = tensor.concat dim(0) %none, %none : (tensor<0xi32>, tensor<0xi32>) -> tensor<0xi32>
  %extract_slice = tensor.extract_slice %x[%c2] [0] [1] : tensor<2xi32> to tensor<0xi32>
  %insert_slice = tensor.insert_slice %none into %x[%c2] [0] [1] : tensor<0xi32> into tensor<2xi32>
  return %concat, %concat2, %extract_slice, %insert_slice : tensor<?xi32>, tensor<0xi32>, tensor<0xi32>, tensor<2xi32>
}

// -----

// padding an empty tensor
// f([], 1) == [1, 1]
func.func @f(%none: tensor<0xi32>, %k: i32) -> tensor<2xi32> {
  %padded = tensor.pad %none low[2] high[0] {
^bb0(%i: index):
    tensor.yield %k : i32
  } : tensor<0xi32> to tensor<2xi32>
  return %padded : tensor<2xi32>
}

// -----

// a concatenation that is empty on another axis
// f(np.zeros((0, 2))) == np.zeros((0, 4))
!t = tensor<0x2xi32>
func.func @f(%x: !t) -> tensor<0x4xi32> {
  %concat = tensor.concat dim(1) %x, %x : (!t, !t) -> tensor<0x4xi32>
  return %concat : tensor<0x4xi32>
}
