// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops | filecheck %s

// Two ops share one parallel loop.
// CHECK: scf.parallel
// CHECK-NOT: scf.parallel
// CHECK: math.exp
// CHECK-NOT: scf.parallel
// CHECK: math.log
// CHECK-NOT: scf.parallel
!array = memref<1000000xf32>
func.func @f(%x: !array) -> !array {
  %y = memref.alloc() : !array
  %z = memref.alloc() : !array
  linalg.exp {mlirjit.apart} ins(%x : !array) outs(%y : !array)
  linalg.log {mlirjit.apart} ins(%y : !array) outs(%z : !array)
  return %z : !array
}

// -----
// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops | filecheck %s

// So do ops whose buffers may overlap, behind a test of their addresses.
// CHECK: memref.extract_aligned_pointer_as_index
// CHECK: scf.if
// CHECK: scf.parallel
// CHECK-NOT: scf.parallel
// CHECK: math.exp
// CHECK-NOT: scf.parallel
// CHECK: math.log
!array = memref<1000000xf32>
func.func @f(%x: !array, %y: !array, %z: !array) {
  linalg.exp ins(%x : !array) outs(%y : !array)
  linalg.log ins(%y : !array) outs(%z : !array)
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops | filecheck %s

// A small op between two large ones runs first, and neither splits them nor keeps them from threads.
// CHECK: math.sqrt
// CHECK: scf.parallel
// CHECK-NOT: scf.parallel
// CHECK: fma
// CHECK-NOT: scf.parallel
// CHECK: arith.divf
// CHECK-NOT: scf.parallel
!matrix = memref<3000x48xf32>
func.func @f(%x: !matrix, %w: memref<48x48xf32>, %scale: memref<48xf32>) -> !matrix {
  %product = memref.alloc() : !matrix
  %root = memref.alloc() : memref<48xf32>
  linalg.matmul {mlirjit.apart} ins(%x, %w : !matrix, memref<48x48xf32>) outs(%product : !matrix)
  linalg.sqrt {mlirjit.apart} ins(%scale : memref<48xf32>) outs(%root : memref<48xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}
      ins(%root : memref<48xf32>) outs(%product : !matrix) attrs = {mlirjit.apart} {
  ^bb0(%divisor: f32, %element: f32):
    %ratio = arith.divf %element, %divisor : f32
    linalg.yield %ratio : f32
  }
  return %product : !matrix
}

// -----
// RUN: mlirjit opt %s --pipeline='lower-linalg-to-loops{threads=false}' | filecheck %s

// A bias does not cut a reduction down columns into tiles too narrow for its vectors.
// CHECK-NOT: arith.mulf {{.*}} : f32
// CHECK: arith.mulf {{.*}} : vector<32xf32>
// CHECK-NOT: arith.mulf {{.*}} : f32
!row = memref<1x3072xf32>
func.func @f(%x: memref<1x768xf32>, %w: memref<768x3072xf32>, %bias: !row, %y: !row)
    attributes {mlirjit.apart} {
  linalg.matmul ins(%x, %w : memref<1x768xf32>, memref<768x3072xf32>) outs(%y : !row)
  linalg.add ins(%y, %bias : !row, !row) outs(%y : !row)
  return
}

// -----
// RUN: mlirjit opt %s --pipeline='lower-linalg-to-loops{threads=false}' | filecheck %s

// Tiles follow the output's axes, and not the op's loops, whose last here is the channel.
// CHECK-NOT: arith.mulf {{.*}} : f32
// CHECK: arith.mulf {{.*}} : vector<8xf32>
// CHECK-NOT: arith.mulf {{.*}} : f32
!in = memref<1x144x58x58xf32>
!out = memref<1x144x56x56xf32>
func.func @f(%x: !in, %w: memref<144x3x3xf32>, %y: !out) attributes {mlirjit.apart} {
  linalg.depthwise_conv_2d_nchw_chw ins(%x, %w : !in, memref<144x3x3xf32>) outs(%y : !out)
  linalg.add ins(%y, %y : !out, !out) outs(%y : !out)
  return
}
