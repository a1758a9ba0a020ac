// RUN: mlirjit opt %s --pipeline=normalize-control-flow | filecheck %s

// CHECK-LABEL: func @switch
// CHECK: arith.constant 4294967296 : index
// CHECK: scf.if
// CHECK-NOT: scf.index_switch
func.func @switch(%i: index, %a: f32, %b: f32) -> f32 {
  %r = scf.index_switch %i -> f32
  case 4294967296 { scf.yield %a : f32 }
  default { scf.yield %b : f32 }
  return %r : f32
}

// CHECK-LABEL: func @select
// CHECK-NEXT: scf.if %arg0 -> (tensor<?xf32>)
func.func @select(%c: i1, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = arith.select %c, %a, %b : tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func @narrow_counter
// CHECK: scf.for %[[I:.*]] = {{.*}} : i64 {
// CHECK: arith.trunci %[[I]] : i64 to i8
func.func @narrow_counter(%from: i8, %to: i8, %by: i8, %out: memref<i8>) {
  scf.for %i = %from to %to step %by : i8 {
    memref.store %i, %out[] : memref<i8>
  }
  return
}
