// RUN: mlirjit opt %s --pipeline=hoist-invariants | filecheck %s

// CHECK: arith.muli
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.remsi
func.func @f(%from: index, %to: index, %by: index, %out: memref<?xindex>) {
  scf.for %i = %from to %to step %by {
    %product = arith.muli %to, %by : index
    %may_trap = arith.remsi %product, %from : index
    memref.store %may_trap, %out[%i] : memref<?xindex>
  }
  return
}
