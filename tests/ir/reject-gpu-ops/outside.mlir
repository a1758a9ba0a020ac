// RUN: not mlirjit opt %s --pipeline=reject-gpu-ops | filecheck %s

// CHECK: cannot run 'gpu.thread_id' outside a kernel
func.func @f() -> index {
  %i = gpu.thread_id x
  return %i : index
}
