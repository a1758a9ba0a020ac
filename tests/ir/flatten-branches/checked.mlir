// RUN: mlirjit opt %s --pipeline=flatten-branches | filecheck %s

// The branch as it was written runs only to report an overflow.
// CHECK: %[[SUM:.*]] = arith.addi %{{.*}} : i64
// CHECK: %[[CHOSEN:.*]] = arith.select %arg1, %[[SUM]]
// CHECK: scf.if
// CHECK-NEXT: scf.if %arg1
// CHECK-NEXT: mlirjit.exact
// CHECK: scf.yield %[[CHOSEN]]
func.func @f(%n: index, %adds: i1, %term: i64) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%x = %term) -> i64 {
    %next = scf.if %adds -> i64 {
      %sum = arith.addi %x, %term {mlirjit.exact} : i64
      scf.yield %sum : i64
    } else {
      scf.yield %x : i64
    }
    scf.yield %next : i64
  }
  return %last : i64
}
