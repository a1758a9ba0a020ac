// RUN: mlirjit opt %s --pipeline=own-lowered-allocations | filecheck %s

// CHECK-LABEL: llvm.func @f
// CHECK-NOT: @malloc
// CHECK: llvm.call @mlirjit_alloc(%arg0,
// CHECK: %[[ALIGNED:.*]] = llvm.call @aligned_alloc
// CHECK: llvm.call @mlirjit_own(%[[ALIGNED]], %arg0,
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @aligned_alloc(i64, i64) -> !llvm.ptr
llvm.func @f(%bytes: i64, %alignment: i64) {
  %a = llvm.call @malloc(%bytes) : (i64) -> !llvm.ptr
  %b = llvm.call @aligned_alloc(%alignment, %bytes) : (i64, i64) -> !llvm.ptr
  llvm.return
}
