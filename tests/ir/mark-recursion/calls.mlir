// RUN: mlirjit opt %s --pipeline=mark-recursion | filecheck %s

// CHECK: llvm.func @recursive() {{.*}}["disable-tail-calls", "true"], ["mlirjit.position", "7:5:k.py"]
llvm.func @recursive() {
  llvm.call @recursive() : () -> () loc("k.py":7:5)
  llvm.return
}

// CHECK: llvm.func @leaf() {
llvm.func @leaf() { llvm.return }
