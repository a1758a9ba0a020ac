// RUN: mlirjit opt %s --pipeline=import-weights | filecheck %s

// CHECK: llvm.mlir.global external constant @mlirjit_weight_3() {{.*}} !llvm.array<32 x i8>
// CHECK-NOT: @fixed
// CHECK: llvm.mlir.global external @changing()
// CHECK-LABEL: llvm.func @f
// CHECK-NEXT: llvm.mlir.addressof @mlirjit_weight_3
// CHECK-LABEL: llvm.func internal @mlirjit_copy_weights
// CHECK: llvm.intr.memcpy
llvm.mlir.global private constant @fixed(dense_resource<mlirjit_weight_3> : tensor<8xf32>) : !llvm.array<8 x f32>
llvm.mlir.global external @changing(dense_resource<mlirjit_weight_3> : tensor<8xf32>) : !llvm.array<8 x f32>
llvm.func @f() -> !llvm.ptr {
  %address = llvm.mlir.addressof @fixed : !llvm.ptr
  llvm.return %address : !llvm.ptr
}
