// RUN: mlirjit opt %s --pipeline=parallelize-sparse-loops | filecheck %s

// CHECK-LABEL: func.func @each_row_its_own
// CHECK: scf.parallel
// CHECK: mlirjit.require
// CHECK: scf.for
// CHECK-NEXT: mlirjit.safe
// CHECK: arith.addf {{.*}} fastmath<reassoc,contract>
func.func @each_row_its_own(%starts: memref<?xindex>, %values: memref<?xf64>, %y: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %next = arith.addi %i, %c1 : index
    %from = memref.load %starts[%i] : memref<?xindex>
    %to = memref.load %starts[%next] : memref<?xindex>
    %old = memref.load %y[%i] : memref<?xf64>
    %sum = scf.for %p = %from to %to step %c1 iter_args(%total = %old) -> f64 {
      %v = memref.load %values[%p] : memref<?xf64>
      %more = arith.addf %total, %v : f64
      scf.yield %more : f64
    } {"Emitted from" = "linalg.generic"}
    memref.store %sum, %y[%i] : memref<?xf64>
  } {"Emitted from" = "linalg.generic"}
  return
}

// CHECK-LABEL: func.func @scatters
// CHECK-NOT: scf.parallel
func.func @scatters(%rows: memref<?xindex>, %x: f64, %y: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %n step %c1 {
    %i = memref.load %rows[%j] : memref<?xindex>
    memref.store %x, %y[%i] : memref<?xf64>
  } {"Emitted from" = "linalg.generic"}
  return
}
