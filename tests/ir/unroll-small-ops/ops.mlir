// RUN: mlirjit opt %s --pipeline=unroll-small-ops | filecheck %s

// All the loads come before the first store.
// CHECK-LABEL: func @small
// CHECK-NOT: linalg
// CHECK-COUNT-4: arith.mulf
// CHECK-COUNT-2: memref.store
// CHECK-NOT: memref.load
// CHECK: return
func.func @small(%m: memref<2x2xf64>, %v: memref<2xf64>, %out: memref<2xf64>, %n: index) {
  scf.for %i = %n to %n step %n {
    linalg.matvec {mlirjit.apart} ins(%m, %v : memref<2x2xf64>, memref<2xf64>)
                                  outs(%out : memref<2xf64>)
  }
  return
}

// CHECK-LABEL: func @may_overlap
// CHECK: linalg.matvec
func.func @may_overlap(%m: memref<2x2xf64>, %v: memref<2xf64>, %out: memref<2xf64>, %n: index) {
  scf.for %i = %n to %n step %n {
    linalg.matvec ins(%m, %v : memref<2x2xf64>, memref<2xf64>) outs(%out : memref<2xf64>)
  }
  return
}

// CHECK-LABEL: func @copies
// CHECK-COUNT-3: memref.store
// CHECK-NEXT: memref.copy
// CHECK-NOT: linalg
func.func @copies(%a: memref<3xf32>, %b: memref<100xf32>, %n: index) {
  scf.for %i = %n to %n step %n {
    %short = memref.alloc() : memref<3xf32>
    %long = memref.alloc() : memref<100xf32>
    memref.copy %a, %short : memref<3xf32> to memref<3xf32>
    memref.copy %b, %long : memref<100xf32> to memref<100xf32>
  }
  return
}
