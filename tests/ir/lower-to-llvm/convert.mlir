// RUN: mlirjit opt %s --pipeline=lower-to-llvm | filecheck %s

// CHECK-LABEL: llvm.func @allocates
// CHECK: llvm.intr.umul.with.overflow
// CHECK: llvm.call @mlirjit_alloc
func.func @allocates(%n: index) -> memref<?xf32> {
  %m = memref.alloc(%n) : memref<?xf32>
  return %m : memref<?xf32>
}

// CHECK: llvm.func @apart(%arg0: !llvm.ptr {llvm.noalias}, %arg1: !llvm.ptr {llvm.noalias},
func.func @apart(%m: memref<f32>) attributes {mlirjit.apart} { return }

// -----
// RUN: not mlirjit opt %s --pipeline=lower-to-llvm | filecheck %s

// CHECK: cannot lower 'mlirjit.warn' of type '(i1) -> ()'
func.func @f(%c: i1) {
  "mlirjit.warn"(%c) {message = ""} : (i1) -> ()
  return
}
