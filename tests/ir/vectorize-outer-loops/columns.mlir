// RUN: mlirjit opt %s --pipeline=vectorize-outer-loops | filecheck %s

// CHECK-LABEL: func @own_column
// CHECK: arith.addf %{{.*}} : vector<{{[0-9]+}}xf64>
// CHECK: arith.addf %{{.*}} : f64
func.func @own_column(%m: memref<?x?xf64>, %out: memref<?xf64>, %rows: index, %columns: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %columns step %c1 {
    scf.for %i = %c0 to %rows step %c1 {
      %term = memref.load %m[%i, %j] : memref<?x?xf64>
      %old = memref.load %out[%j] : memref<?xf64>
      %new = arith.addf %old, %term : f64
      memref.store %new, %out[%j] : memref<?xf64>
    }
  }
  return
}

// Each iteration reads what the last one wrote.
// CHECK-LABEL: func @next_column
// CHECK-NOT: vector<
func.func @next_column(%m: memref<?x?xf64>, %out: memref<?xf64>, %rows: index, %columns: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %columns step %c1 {
    %next = arith.addi %j, %c1 : index
    scf.for %i = %c0 to %rows step %c1 {
      %term = memref.load %m[%i, %j] : memref<?x?xf64>
      %old = memref.load %out[%j] : memref<?xf64>
      %new = arith.addf %old, %term : f64
      memref.store %new, %out[%next] : memref<?xf64>
    }
  }
  return
}
