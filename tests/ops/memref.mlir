// views
// f(np.arange(6).reshape(2, 3), [3, 2], [0, 0, 0, 0, 1, 1, 0, 0], 4) == [[1, 2], [4, 5]], [[0, 3], [1, 4], [2, 5]], [0, 1, 2, 3, 4, 5], [[0, 1], [2, 3], [4, 5]], [[0, 1], [2, 3], [4, 5]], [1, 3, 5], [257], 2
!m = memref<2x3xf32>
func.func @f(%x: !m, %shape: memref<2xindex>, %bytes: memref<8xi8>, %four: index) -> (memref<2x2xf32, strided<[3, 1], offset: 1>>, memref<3x2xf32, strided<[1, 3]>>, memref<6xf32>, memref<3x2xf32>, memref<?x?xf32>, memref<3xf32, strided<[2], offset: 1>>, memref<1xi32>, index) {
  %subview = memref.subview %x[0, 1] [2, 2] [1, 1] : !m to memref<2x2xf32, strided<[3, 1], offset: 1>>
  %transpose = memref.transpose %x (i, j) -> (j, i) : !m to memref<3x2xf32, strided<[1, 3]>>
  %collapse_shape = memref.collapse_shape %x [[0, 1]] : !m into memref<6xf32>
  %expand_shape = memref.expand_shape %collapse_shape [[0, 1]] output_shape [3, 2] : memref<6xf32> into memref<3x2xf32>
  %reshape = memref.reshape %x(%shape) : (!m, memref<2xindex>) -> memref<?x?xf32>
  %reinterpret_cast = memref.reinterpret_cast %x to offset: [1], sizes: [3], strides: [2] : !m to memref<3xf32, strided<[2], offset: 1>>
  %view = memref.view %bytes[%four][] : memref<8xi8> to memref<1xi32>
  %unranked = memref.cast %x : !m to memref<*xf32>
  %rank = memref.rank %unranked : memref<*xf32>
  return %subview, %transpose, %collapse_shape, %expand_shape, %reshape, %reinterpret_cast, %view, %rank : memref<2x2xf32, strided<[3, 1], offset: 1>>, memref<3x2xf32, strided<[1, 3]>>, memref<6xf32>, memref<3x2xf32>, memref<?x?xf32>, memref<3xf32, strided<[2], offset: 1>>, memref<1xi32>, index
}

// -----

// metadata, where some of it is static
// f(np.arange(12).reshape(3, 4)) == 0, 3, 4, 4, 3, True
!m = memref<?x4xf32>
func.func @f(%x: !m) -> (index, index, index, index, index, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %x : !m -> memref<f32>, index, index, index, index, index
  %dim = memref.dim %x, %c0 : !m
  %address = memref.extract_aligned_pointer_as_index %x : !m -> index
  %start = memref.extract_aligned_pointer_as_index %base : memref<f32> -> index
  %cmpi = arith.cmpi eq, %address, %start : index
  return %offset, %sizes#0, %sizes#1, %strides#0, %dim, %cmpi : index, index, index, index, index, i1
}

// -----

// allocations, globals and atomics
// f([1, 2], [0, 0], 10) == 2, 6, [16, -10]
!m = memref<2xi32>
memref.global "private" constant @table : !m = dense<[5, 6]>
func.func @f(%x: !m, %y: !m, %k: i32) -> (i32, i32, !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a, %b = memref.distinct_objects %x, %y : !m, !m
  %aligned = memref.assume_alignment %a, 4 : !m
  memref.prefetch %aligned[%c0], read, locality<1>, data : !m
  %heap = memref.alloc() : !m
  memref.copy %aligned, %heap : !m to !m
  %grown = memref.realloc %heap : !m to memref<4xi32>
  %load = memref.load %grown[%c1] : memref<4xi32>
  memref.dealloc %grown : memref<4xi32>
  %table = memref.get_global @table : !m
  %scoped = memref.alloca_scope -> i32 {
    %stack = memref.alloca() : !m
    memref.copy %table, %stack : !m to !m
    %v = memref.load %stack[%c1] : !m
    memref.alloca_scope.return %v : i32
  }
  memref.store %scoped, %b[%c0] : !m
  %atomic_rmw = memref.atomic_rmw addi %k, %b[%c0] : (i32, !m) -> i32
  %old = memref.generic_atomic_rmw %b[%c1] : !m {
^bb0(%v: i32):
    %t = arith.subi %v, %k : i32
    memref.atomic_yield %t : i32
  }
  return %load, %atomic_rmw, %b : i32, i32, !m
}

// -----

// numbered memory spaces
// f([1, 2], 2) == [11, 22], [11, 22], [1, 2]
!one = memref<?xf32, 1>
memref.global "private" @table : memref<2xf32, 3> = dense<[10.0, 20.0]>
func.func @f(%x: !one, %n: index) -> (!one, memref<?xf32>, memref<*xf32, 1>) {
  %table = memref.get_global @table : memref<2xf32, 3>
  %copy = memref.alloc(%n) : memref<?xf32, 2>
  %sum = memref.alloc(%n) : !one
  %stack = memref.alloca() : memref<2xf32, 5>
  memref.copy %x, %copy : !one to memref<?xf32, 2>
  memref.copy %table, %stack : memref<2xf32, 3> to memref<2xf32, 5>
  linalg.add ins(%copy, %stack : memref<?xf32, 2>, memref<2xf32, 5>) outs(%sum : !one)
  memref.dealloc %copy : memref<?xf32, 2>
  %memory_space_cast = memref.memory_space_cast %sum : !one to memref<?xf32>
  %cast = memref.cast %x : !one to memref<*xf32, 1>
  return %sum, %memory_space_cast, %cast : !one, memref<?xf32>, memref<*xf32, 1>
}

// -----

// strided DMA transfers, to the faster memory and back
// f(np.arange(12).reshape(3, 4), [0, 0, 0, 0], 4) == [5, 6, 9, 10], [[5, 6, 2, 3], [9, 10, 6, 7], [8, 9, 10, 11]]
// f(np.zeros((3, 4)), [0, 0, 0, 0], 6) raises IndexError
!slow = memref<3x4xf32>
!fast = memref<4xf32, 1>
func.func @f(%x: !slow, %y: !fast, %n: index) -> (!fast, !slow) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %tag = memref.alloca() : memref<1xi32>
  memref.dma_start %x[%c1, %c1], %y[%c0], %n, %tag[%c0], %c4, %c2 : !slow, !fast, memref<1xi32>
  memref.dma_wait %tag[%c0], %n : memref<1xi32>
  memref.dma_start %y[%c0], %x[%c0, %c0], %n, %tag[%c0], %c4, %c2 : !fast, !slow, memref<1xi32>
  memref.dma_wait %tag[%c0], %n : memref<1xi32>
  return %y, %x : !fast, !slow
}
