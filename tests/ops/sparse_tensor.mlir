// storage
// f([[1, 0, 2], [0, 3, 0]]) == [0, 2, 3], [0, 2, 1], [1, 2, 3], 3, 3, False, [[1, 0, 2], [0, 3, 0]], [[1, 0, 2], [0, 3, 0], [1, 0, 2], [0, 3, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
func.func @f(%x: !s) -> (memref<?xindex>, memref<?xindex>, memref<?xf64>, index, index, i1, tensor<2x3xf64>, tensor<4x3xf64, #csr>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %positions = sparse_tensor.positions %x {level = 1 : index} : !s to memref<?xindex>
  %coordinates = sparse_tensor.coordinates %x {level = 1 : index} : !s to memref<?xindex>
  %values = sparse_tensor.values %x : !s to memref<?xf64>
  %number_of_entries = sparse_tensor.number_of_entries %x : !s
  %lvl = sparse_tensor.lvl %x, %c1 : !s
  %has_runtime_library = sparse_tensor.has_runtime_library
  %convert = sparse_tensor.convert %x : !s to tensor<2x3xf64>
  %concatenate = sparse_tensor.concatenate %x, %x {dimension = 0 : index} : !s, !s to tensor<4x3xf64, #csr>
  return %positions, %coordinates, %values, %number_of_entries, %lvl, %has_runtime_library, %convert, %concatenate : memref<?xindex>, memref<?xindex>, memref<?xf64>, index, index, i1, tensor<2x3xf64>, tensor<4x3xf64, #csr>
}

// -----

// assembling, and taking apart
// f([0, 2], [1, 3], [5, 6], [7, 0, 8, 0]) == [0, 5, 0, 6], [0, 2], [0, 2], [7, 8]
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
!i = tensor<2xindex>
!v = tensor<2xf64>
func.func @f(%p: !i, %c: !i, %v: !v, %y: !s) -> (tensor<4xf64>, !i, !i, !v) {
  %x = sparse_tensor.assemble (%p, %c), %v : (!i, !i), !v to !s
  %convert = sparse_tensor.convert %x : !s to tensor<4xf64>
  %p0 = tensor.empty() : !i
  %c0 = tensor.empty() : !i
  %v0 = tensor.empty() : !v
  %p1, %c1, %v1, %sizes:3 = sparse_tensor.disassemble %y : !s out_lvls(%p0, %c0 : !i, !i) out_vals(%v0 : !v) -> (!i, !i), !v, (index, index), index
  return %convert, %p1, %c1, %v1 : tensor<4xf64>, !i, !i, !v
}

// -----

// semirings
// f([1, 0, -2, 0], [3, 4, 0, 0], 1) == [1, 0, 4, 0], [-2, 0, -2, 0], [1, 0, 0, 0], 12
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
#same = affine_map<(i) -> (i)>
func.func @f(%a: !s, %b: !s, %one: tensor<f64>) -> (!s, !s, !s, tensor<f64>) {
  %zero = arith.constant 0.0 : f64
  %identity = arith.constant 1.0 : f64
  %squares_empty = tensor.empty() : !s
  %squares = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%a : !s) outs(%squares_empty : !s) {
^bb0(%x: f64, %unused: f64):
    %r = sparse_tensor.unary %x : f64 to f64 present = {
    ^bb0(%p: f64):
      %t = arith.mulf %p, %p : f64
      sparse_tensor.yield %t : f64
    } absent = {}
    linalg.yield %r : f64
  } -> !s
  %left_empty = tensor.empty() : !s
  %left = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]} ins(%a, %b : !s, !s) outs(%left_empty : !s) {
^bb0(%x: f64, %y: f64, %unused: f64):
    %r = sparse_tensor.binary %x, %y : f64, f64 to f64 overlap = {
    ^bb0(%p: f64, %q: f64):
      %t = arith.subf %p, %q : f64
      sparse_tensor.yield %t : f64
    } left = identity right = {}
    linalg.yield %r : f64
  } -> !s
  %positive_empty = tensor.empty() : !s
  %positive = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%a : !s) outs(%positive_empty : !s) {
^bb0(%x: f64, %unused: f64):
    %r = sparse_tensor.select %x : f64 {
    ^bb0(%p: f64):
      %t = arith.cmpf ogt, %p, %zero : f64
      sparse_tensor.yield %t : i1
    }
    linalg.yield %r : f64
  } -> !s
  %product = linalg.generic {indexing_maps = [#same, affine_map<(i) -> ()>], iterator_types = ["reduction"]} ins(%b : !s) outs(%one : tensor<f64>) {
^bb0(%x: f64, %y: f64):
    %r = sparse_tensor.reduce %x, %y, %identity : f64 {
    ^bb0(%p: f64, %q: f64):
      %t = arith.mulf %p, %q : f64
      sparse_tensor.yield %t : f64
    }
    linalg.yield %r : f64
  } -> tensor<f64>
  return %squares, %left, %positive, %product : !s, !s, !s, tensor<f64>
}

// -----

// insertion, entry by entry
// f([[1, 0, 2], [0, 3, 0]]) == [[-1, 0, -2], [0, -3, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
func.func @f(%x: !s) -> !s {
  %empty = tensor.empty() : !s
  %filled = sparse_tensor.foreach in %x init(%empty) : !s, !s -> !s do {
^bb0(%i: index, %j: index, %v: f64, %t: !s):
    %negated = arith.negf %v : f64
    %next = tensor.insert %negated into %t[%i, %j] : !s
    sparse_tensor.yield %next : !s
  }
  %load = sparse_tensor.load %filled hasInserts : !s
  return %load : !s
}

// -----

// insertion through an expanded row
// f(5, 2) == [[0, 0, 5], [0, 0, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
func.func @f(%v: f64, %j: index) -> !s {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %empty = tensor.empty() : !s
  %values, %filled, %added, %count = sparse_tensor.expand %empty : !s to memref<?xf64>, memref<?xi1>, memref<?xindex>
  memref.store %v, %values[%j] : memref<?xf64>
  memref.store %true, %filled[%j] : memref<?xi1>
  memref.store %j, %added[%c0] : memref<?xindex>
  %t = sparse_tensor.compress %values, %filled, %added, %c1 into %empty[%c0] : memref<?xf64>, memref<?xi1>, memref<?xindex>, !s
  %load = sparse_tensor.load %t hasInserts : !s
  return %load : !s
}

// -----

// sorting coordinates
// f([0, 2], [[1, 0], [0, 2]], [5, 6]) == [0, 2, 1, 0]
#any = #sparse_tensor.encoding<{map = (i, j) -> (i: compressed(nonunique, nonordered), j: singleton(nonordered))}>
#coo = #sparse_tensor.encoding<{map = (i, j) -> (i: compressed(nonunique), j: singleton)}>
func.func @f(%p: tensor<2xindex>, %c: tensor<2x2xindex>, %v: tensor<2xf64>) -> memref<?xindex> {
  %x = sparse_tensor.assemble (%p, %c), %v : (tensor<2xindex>, tensor<2x2xindex>), tensor<2xf64> to tensor<2x3xf64, #any>
  %sorted = sparse_tensor.reorder_coo quick_sort %x : tensor<2x3xf64, #any> to tensor<2x3xf64, #coo>
  %coordinates_buffer = sparse_tensor.coordinates_buffer %sorted : tensor<2x3xf64, #coo> to memref<?xindex>
  return %coordinates_buffer : memref<?xindex>
}

// -----

// buffers
// f([3, 1, 2], 3) == [1, 2, 3], 4, 3
func.func @f(%keys: memref<?xindex>, %n: index) -> (memref<?xindex>, index, index) {
  sparse_tensor.sort insertion_sort_stable %n, %keys {perm_map = affine_map<(i) -> (i)>} : memref<?xindex>
  %own = bufferization.clone %keys : memref<?xindex> to memref<?xindex>
  %grown, %size = sparse_tensor.push_back %n, %own, %n : index, memref<?xindex>, index
  %load = memref.load %grown[%n] : memref<?xindex>
  return %keys, %size, %load : memref<?xindex>, index, index
}

// -----

// levels
// f([[1, 0], [0, 3], [2, 0]], 2, 1) == [[1, 0, 2], [0, 3, 0]], 1, 2
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j: dense, i: compressed)}>
func.func @f(%x: tensor<3x2xf64, #csc>, %i: index, %j: index) -> (tensor<2x3xf64>, index, index) {
  %levels = sparse_tensor.reinterpret_map %x : tensor<3x2xf64, #csc> to !s
  %convert = sparse_tensor.convert %levels : !s to tensor<2x3xf64>
  %l:2 = sparse_tensor.crd_translate dim_to_lvl [%i, %j] as #csc : index, index
  return %convert, %l#0, %l#1 : tensor<2x3xf64>, index, index
}

// -----

// a slice
// f([[1, 0, 2], [0, 3, 0]], 1, 2) == 1, 2
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
#part = #sparse_tensor.encoding<{map = (i : #sparse_tensor<slice(?, ?, ?)>, j : #sparse_tensor<slice(?, ?, ?)>) -> (i: dense, j: compressed)}>
!part = tensor<?x?xf64, #part>
func.func @f(%x: !s, %one: index, %two: index) -> (index, index) {
  %part = tensor.extract_slice %x[%one, 0] [%one, %two] [1, %two] : !s to !part
  %start = sparse_tensor.slice.offset %part at 0 : !part
  %step = sparse_tensor.slice.stride %part at 1 : !part
  return %start, %step : index, index
}

// -----

// a storage specifier
// f(5) == 5
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
!sizes = !sparse_tensor.storage_specifier<#csr>
func.func @f(%n: index) -> index {
  %none = sparse_tensor.storage_specifier.init : !sizes
  %some = sparse_tensor.storage_specifier.set %none lvl_sz at 1 with %n : !sizes
  %get = sparse_tensor.storage_specifier.get %some lvl_sz at 1 : !sizes
  return %get : index
}

// -----

// printing
// f([0, 5, 0, 6]) prints '---- Sparse Tensor ----\nnse = 2\ndim = ( 4 )\nlvl = ( 4 )\npos[0] : ( 0, 2 )\ncrd[0] : ( 1, 3 )\nvalues : ( 5, 6 )\n----\n'
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
func.func @f(%x: !s) {
  sparse_tensor.print %x : !s
  return
}

// -----

// iterators
// f([0, 5, 0, 6], 0) == 11
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
!space = !sparse_tensor.iter_space<#sparse, lvls = 0>
func.func @f(%x: !s, %zero: f64) -> f64 {
  %space = sparse_tensor.extract_iteration_space %x lvls = 0 : !s -> !space
  %sum = sparse_tensor.iterate %it in %space iter_args(%s = %zero) : !space -> f64 {
    %v = sparse_tensor.extract_value %x at %it : !s, !sparse_tensor.iterator<#sparse, lvls = 0>
    %t = arith.addf %s, %v : f64
    sparse_tensor.yield %t : f64
  }
  return %sum : f64
}

// -----

// iterating over two tensors together
// f([0, 5, 0, 6], [1, 0, 0, 2], 0) == 3
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
!space = !sparse_tensor.iter_space<#sparse, lvls = 0>
func.func @f(%x: !s, %y: !s, %zero: index) -> index {
  %a = sparse_tensor.extract_iteration_space %x lvls = 0 : !s -> !space
  %b = sparse_tensor.extract_iteration_space %y lvls = 0 : !s -> !space
  %sum = sparse_tensor.coiterate (%a, %b) at(%i) iter_args(%s = %zero) : (!space, !space) -> index
  case %p, %q {
    %t = arith.addi %s, %i : index
    sparse_tensor.yield %t : index
  }
  return %sum : index
}

// -----

// writing a file and reading it back
// f([[1, 0, 2], [0, 3, 0]], b'matrix.tns') == [[1, 0, 2], [0, 3, 0]]
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
!s = tensor<2x3xf64, #csr>
func.func @f(%x: !s, %path: !llvm.ptr) -> !s {
  sparse_tensor.out %x, %path : !s, !llvm.ptr
  %new = sparse_tensor.new %path : !llvm.ptr to !s
  return %new : !s
}

// -----

// iterating over the union of two tensors
// f([0, 5, 0, 6], [1, 0, 0, 2], 0) == 4
// f([7, 0, 0, 0], [0, 1, 2, 3], 0) == 1
#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!s = tensor<4xf64, #sparse>
!space = !sparse_tensor.iter_space<#sparse, lvls = 0>
!at = !sparse_tensor.iterator<#sparse, lvls = 0>
func.func @f(%x: !s, %y: !s, %zero: f64) -> f64 {
  %a = sparse_tensor.extract_iteration_space %x lvls = 0 : !s -> !space
  %b = sparse_tensor.extract_iteration_space %y lvls = 0 : !s -> !space
  %sum = sparse_tensor.coiterate (%a, %b) iter_args(%s = %zero) : (!space, !space) -> f64
  case %p, %q {
    sparse_tensor.yield %s : f64
  }
  case %p, _ {
    %v = sparse_tensor.extract_value %x at %p : !s, !at
    %t = arith.addf %s, %v : f64
    sparse_tensor.yield %t : f64
  }
  case _, %q {
    %v = sparse_tensor.extract_value %y at %q : !s, !at
    %t = arith.subf %s, %v : f64
    sparse_tensor.yield %t : f64
  }
  return %sum : f64
}
