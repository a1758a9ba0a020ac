// RUN: mlirjit opt %s --pipeline=check-initialization | filecheck %s

// CHECK-LABEL: func.func @may_be_unwritten
// CHECK: memref.alloc
// CHECK: llvm.call @mlirjit_track
// CHECK: memref.load
// CHECK: llvm.call @mlirjit_track
func.func @may_be_unwritten(%i: index) -> f32 {
  %m = memref.alloc() : memref<4xf32>
  %v = memref.load %m[%i] : memref<4xf32>
  return %v : f32
}

// CHECK-LABEL: func.func @filled
// CHECK: linalg.fill
// CHECK-NOT: mlirjit_track
// CHECK: return
func.func @filled(%x: f32, %i: index, %given: memref<4xf32>) -> (f32, f32) {
  %m = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  %v = memref.load %m[%i] : memref<4xf32>
  %w = memref.load %given[%i] : memref<4xf32>
  return %v, %w : f32, f32
}
