// RUN: mlirjit opt %s --pipeline=lower-attempts | filecheck %s

llvm.func @mlirjit_fault()

// CHECK-LABEL: llvm.func @attempt
// CHECK-NOT: llvm.call
// CHECK: llvm.store %{{.*}}, %arg1 : i8
// CHECK-NEXT: llvm.return
llvm.func @attempt(%allocated: !llvm.ptr, %flag: !llvm.ptr) attributes {mlirjit.attempt} {
  llvm.call @mlirjit_fault() : () -> ()
  llvm.return
}

// CHECK-LABEL: llvm.func @plain
// CHECK: llvm.call @mlirjit_fault
llvm.func @plain() {
  llvm.call @mlirjit_fault() : () -> ()
  llvm.return
}
