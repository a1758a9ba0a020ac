// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// Nobody sees the stores of an attempt to a new array.
// CHECK: func.func private @to_new_array.nest({{.*}}mlirjit.attempt
// CHECK: mlirjit.require
// CHECK: math.log %{{.*}} : vector<
// CHECK: vector.store
// CHECK: func.func @to_new_array
// CHECK: message = "domain"
func.func @to_new_array(%x: memref<?xf64>, %n: index) -> memref<?xf64>
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = memref.alloc(%n) : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {
    %value = memref.load %x[%i] {mlirjit.safe} : memref<?xf64>
    %zero = arith.constant 0.0 : f64
    %positive = arith.cmpf ogt, %value, %zero : f64
    "mlirjit.require"(%positive) {status = 3, message = "domain"} : (i1) -> ()
    %log = math.log %value : f64
    memref.store %log, %y[%i] {mlirjit.safe} : memref<?xf64>
  }
  return %y : memref<?xf64>
}

// -----
// RUN: mlirjit opt %s --pipeline=optimize-nests'{threads=false}' | filecheck %s

// The caller's array is written only once a dry run has made the checks.
// CHECK: func.func private @to_argument.nest({{.*}}mlirjit.attempt
// CHECK-NOT: math.log
// CHECK-NOT: store
// CHECK: func.func @to_argument
// CHECK: call @to_argument.nest
// CHECK-NOT: mlirjit.require
// CHECK: math.log
// CHECK: } else {
// CHECK: message = "domain"
func.func @to_argument(%x: memref<?xf64>, %y: memref<?xf64>, %n: index)
    attributes {mlirjit.apart} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %value = memref.load %x[%i] {mlirjit.safe} : memref<?xf64>
    %zero = arith.constant 0.0 : f64
    %positive = arith.cmpf ogt, %value, %zero : f64
    "mlirjit.require"(%positive) {status = 3, message = "domain"} : (i1) -> ()
    %log = math.log %value : f64
    memref.store %log, %y[%i] {mlirjit.safe} : memref<?xf64>
  }
  return
}
