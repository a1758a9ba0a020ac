// RUN: mlirjit opt %s --pipeline=note-call-sites | filecheck %s

llvm.func @mlirjit_poll()
llvm.func @may_fault() {
  llvm.call @mlirjit_poll() : () -> ()
  llvm.return
}
llvm.func @never_faults() {
  llvm.return
}

// CHECK-LABEL: llvm.func @caller
// CHECK-NEXT: llvm.call @never_faults() :
// CHECK: llvm.call @mlirjit_note_call
// CHECK-NEXT: llvm.call @may_fault() :
// CHECK-NEXT: %[[NULL:.*]] = llvm.mlir.zero
// CHECK-NEXT: llvm.call @mlirjit_note_call(%[[NULL]])
llvm.func @caller() {
  llvm.call @never_faults() {mlirjit.call_site} : () -> ()
  llvm.call @may_fault() {mlirjit.call_site} : () -> ()
  llvm.return
}
