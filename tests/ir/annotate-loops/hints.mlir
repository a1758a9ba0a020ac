// RUN: mlirjit opt %s --pipeline=annotate-loops | filecheck %s

// CHECK-DAG: #llvm.loop_unroll<disable = true>
// CHECK-DAG: #llvm.loop_vectorize<disable = true>
// CHECK: scf.for
// CHECK-NEXT: } {loop_annotation = #{{[a-z_0-9]*}}}
// CHECK-NEXT: scf.for
// CHECK-NOT: loop_annotation
func.func @f(%from: index, %to: index, %by: index) {
  scf.for %i = %from to %to step %by {} {mlirjit.rolled, mlirjit.scalar}
  scf.for %i = %from to %to step %by {}
  return
}
