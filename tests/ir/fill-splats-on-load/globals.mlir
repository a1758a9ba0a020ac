// RUN: mlirjit opt %s --pipeline=fill-splats-on-load | filecheck %s

// CHECK: llvm.mlir.global_ctors ctors = [@mlirjit_fill_globals]
// CHECK: llvm.mlir.global internal @large() {{.*}}section = ".bss.mlirjit_constants"
// CHECK-NEXT: llvm.mlir.zero
// CHECK: llvm.mlir.global internal constant @small(dense<1.5
// CHECK: llvm.func internal @mlirjit_fill_globals
// CHECK: llvm.store
llvm.mlir.global internal constant @large(dense<1.5> : tensor<100000xf32>) : !llvm.array<100000 x f32>
llvm.mlir.global internal constant @small(dense<1.5> : tensor<4xf32>) : !llvm.array<4 x f32>
