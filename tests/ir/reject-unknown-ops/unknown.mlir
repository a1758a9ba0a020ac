// RUN: not mlirjit opt %s --pipeline=reject-unknown-ops | filecheck %s

// CHECK: cannot lower 'other.op': it is not an upstream op
func.func @f() {
  "other.op"() : () -> ()
  return
}
