// RUN: mlirjit opt %s --pipeline=lower-warnings | filecheck %s
// RUN: mlirjit opt %s --pipeline='lower-warnings{deferred=true}' | filecheck %s --check-prefix=DEFERRED

// CHECK: scf.for
// CHECK-NEXT: scf.if %arg0
// CHECK: llvm.call @mlirjit_warn
// DEFERRED: %[[FLAG:.*]] = memref.alloca() : memref<i8>
// DEFERRED: scf.for
// DEFERRED-NOT: scf.if
// DEFERRED: memref.store %{{.*}}, %[[FLAG]][]
// DEFERRED-NEXT: }
// DEFERRED: llvm.call @mlirjit_warn
func.func @f(%wraps: i1, %from: index, %to: index, %by: index) {
  scf.for %i = %from to %to step %by {
    "mlirjit.warn"(%wraps) {message = "overflow"} : (i1) -> ()
  }
  return
}
