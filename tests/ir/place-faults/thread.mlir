// RUN: mlirjit opt %s --pipeline=place-faults | filecheck %s

// CHECK: "mlirjit.require"(%arg0) <{message = "before"
// CHECK-NOT: mlirjit.place
// CHECK: scf.if
// CHECK: llvm.call @mlirjit_note_place
// CHECK: "mlirjit.require"(%false{{.*}}"after"
func.func @f(%ok: i1, %block: index, %thread: index) {
  "mlirjit.require"(%ok) {status = 1, message = "before"} : (i1) -> ()
  "mlirjit.place"(%block, %block, %block, %thread, %thread, %thread)
      : (index, index, index, index, index, index) -> ()
  "mlirjit.require"(%ok) {status = 1, message = "after"} : (i1) -> ()
  return
}
