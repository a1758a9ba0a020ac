// RUN: mlirjit opt %s --pipeline=reduce-divisions | filecheck %s

!array = memref<?xi16>

// CHECK-LABEL: func @invariant
// CHECK: arith.divui {{.*}} : i32
// CHECK: linalg.map
// CHECK-NOT: arith.remui
// CHECK: arith.mului_extended
// CHECK-NOT: arith.remui
// CHECK: linalg.yield
func.func @invariant(%a: !array, %d: i16, %out: !array) {
  linalg.map ins(%a : !array) outs(%out : !array) (%x: i16, %old: i16) {
    %r = arith.remui %x, %d {mlirjit.safe} : i16
    linalg.yield %r : i16
  }
  return
}

// CHECK-LABEL: func @varying
// CHECK: arith.divf {{.*}} : f32
func.func @varying(%a: !array, %b: !array, %out: !array) {
  linalg.map ins(%a, %b : !array, !array) outs(%out : !array) (%x: i16, %d: i16, %old: i16) {
    %q = arith.divsi %x, %d {mlirjit.safe} : i16
    linalg.yield %q : i16
  }
  return
}

// A division that must fault on zero stays.
// CHECK-LABEL: func @checked
// CHECK: arith.divsi
func.func @checked(%a: !array, %d: i16, %out: !array) {
  linalg.map ins(%a : !array) outs(%out : !array) (%x: i16, %old: i16) {
    %q = arith.divsi %x, %d : i16
    linalg.yield %q : i16
  }
  return
}
