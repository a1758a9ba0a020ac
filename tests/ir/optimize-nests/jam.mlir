// RUN: mlirjit opt %s --pipeline=optimize-nests | filecheck %s

// Several rows go by at once, for arguments that turn out to be apart. Each has its sum in a
// register, and they share one load and one store of the column's.
// CHECK: func.func private @both_products.nest({{.*}}) attributes {mlirjit.apart}
// CHECK: scf.for {{.*}} -> (f64, f64, f64, f64
// CHECK: memref.store
// CHECK-NOT: memref.store
// CHECK: scf.yield
// CHECK: func.func @both_products
// CHECK: memref.extract_aligned_pointer_as_index
func.func @both_products(%m: memref<?x?xf64>, %rows: memref<?xf64>, %columns: memref<?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      %term = memref.load %m[%i, %j] : memref<?x?xf64>
      %column = memref.load %columns[%j] : memref<?xf64>
      %down = arith.addf %column, %term : f64
      memref.store %down, %columns[%j] : memref<?xf64>
      %row = memref.load %rows[%i] : memref<?xf64>
      %across = arith.addf %row, %term : f64
      memref.store %across, %rows[%i] : memref<?xf64>
    }
  }
  return
}
