// RUN: mlirjit opt %s --pipeline=optimize-nests | filecheck %s

// Each lane sums a column, in a register.
// CHECK: scf.for {{.*}} iter_args({{.*}}) -> (vector<16xf64>)
// CHECK: arith.addf %{{.*}} : vector<16xf64>
// CHECK: scf.parallel
func.func @own_column(%m: memref<?x?xf64>, %out: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %n step %c1 {
    scf.for %i = %c0 to %n step %c1 {
      %term = memref.load %m[%i, %j] : memref<?x?xf64>
      %old = memref.load %out[%j] : memref<?xf64>
      %new = arith.addf %old, %term : f64
      memref.store %new, %out[%j] : memref<?xf64>
    }
  }
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=optimize-nests | filecheck %s

// Each iteration reads what the last one wrote.
// CHECK-NOT: vector<
// CHECK-NOT: scf.parallel
func.func @next_column(%m: memref<?x?xf64>, %out: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %n step %c1 {
    %next = arith.addi %j, %c1 : index
    scf.for %i = %c0 to %n step %c1 {
      %term = memref.load %m[%i, %j] : memref<?x?xf64>
      %old = memref.load %out[%j] : memref<?xf64>
      %new = arith.addf %old, %term : f64
      memref.store %new, %out[%next] : memref<?xf64>
    }
  }
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=optimize-nests | filecheck %s

// Rows are loaded in squares, which are transposed.
// CHECK-COUNT-4: vector.load {{.*}} vector<4xf64>
// CHECK: vector.shuffle
func.func @own_row(%m: memref<?x?xf64>, %out: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %n step %c1 {
    scf.for %i = %c0 to %n step %c1 {
      %term = memref.load %m[%j, %i] : memref<?x?xf64>
      %old = memref.load %out[%j] : memref<?xf64>
      %new = arith.addf %old, %term : f64
      memref.store %new, %out[%j] : memref<?xf64>
    }
  }
  return
}
