// maps
// f(17, 3) == 12, 4, 17, 18, 3, 2
func.func @f(%i: index, %j: index) -> (index, index, index, index, index, index) {
  %apply = affine.apply affine_map<(i)[j] -> (i floordiv 5 + j * 2 + -i mod 4)>(%i)[%j]
  %min = affine.min affine_map<(i, j) -> (i, j + 1)>(%i, %j)
  %max = affine.max affine_map<(i, j) -> (i, j + 1)>(%i, %j)
  %linearize_index = affine.linearize_index [%j, %j] by (4, 5) : index
  %row, %column = affine.delinearize_index %i into (4, 5) : index, index
  return %apply, %min, %max, %linearize_index, %row, %column : index, index, index, index, index, index
}

// -----

// loops, loads and stores
// f([1, 2, 3, 4], [0, 0, 0, 0]) == [3, 4, 2, 1]
!m = memref<4xf32>
func.func @f(%x: !m, %y: !m) -> !m {
  affine.for %i = 0 to 4 {
    affine.prefetch %x[%i], read, locality<3>, data : !m
    affine.if affine_set<(i) : (i - 2 >= 0)>(%i) {
      %v = affine.load %x[3 - %i] : !m
      affine.store %v, %y[%i] : !m
    }
  }
  %pair = affine.vector_load %x[2] : !m, vector<2xf32>
  affine.vector_store %pair, %y[0] : !m, vector<2xf32>
  return %y : !m
}

// -----

// parallel reductions of every kind
// f([2, -3, 4], [6, -3, 12], 7, [6, -3, 12], [6, 200, 12]) == 3, -24, 4, -3, 15, -216, 4, -1, 7, 12, -3, 200, 6
func.func @f(%x: memref<3xf32>, %n: memref<3xi32>, %same: f32, %s: memref<3xsi32>, %u: memref<3xui8>) -> (f32, f32, f32, f32, i32, i32, i32, i32, f32, si32, si32, ui8, ui8) {
  %r:8 = affine.parallel (%i) = (0) to (3) reduce ("addf", "mulf", "maximumf", "minimumf", "addi", "muli", "andi", "ori") -> (f32, f32, f32, f32, i32, i32, i32, i32) {
    %v = affine.load %x[%i] : memref<3xf32>
    %k = affine.load %n[%i] : memref<3xi32>
    affine.yield %v, %v, %v, %v, %k, %k, %k, %k : f32, f32, f32, f32, i32, i32, i32, i32
  }
  %q:5 = affine.parallel (%i) = (0) to (3) reduce ("assign", "maxs", "mins", "maxu", "minu") -> (f32, si32, si32, ui8, ui8) {
    %v = affine.load %s[%i] : memref<3xsi32>
    %k = affine.load %u[%i] : memref<3xui8>
    affine.yield %same, %v, %v, %k, %k : f32, si32, si32, ui8, ui8
  }
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6, %r#7, %q#0, %q#1, %q#2, %q#3, %q#4 : f32, f32, f32, f32, i32, i32, i32, i32, f32, si32, si32, ui8, ui8
}

// -----

// a DMA transfer
// f(np.arange(8).reshape(2, 4), [9, 9, 9, 9], 3) == [9, 3, 4, 5]
func.func @f(%x: memref<2x4xf32>, %y: memref<4xf32, 1>, %n: index) -> memref<4xf32, 1> {
  %tag = memref.alloc() : memref<1xi32, 2>
  affine.dma_start %x[0, 3], %y[1], %tag[0], %n : memref<2x4xf32>, memref<4xf32, 1>, memref<1xi32, 2>
  affine.dma_wait %tag[0], %n : memref<1xi32, 2>
  return %y : memref<4xf32, 1>
}
