// RUN: mlirjit opt %s --pipeline=lower-kernels,vectorize-threads | filecheck %s
// RUN: mlirjit opt %s --pipeline=lower-kernels,vectorize-threads --target=x86-64-v4 | filecheck %s --check-prefix=WIDE

// A check is one test for all the lanes. Only if it fails does each thread make it in turn.
// CHECK: arith.cmpf ogt, {{.*}} : vector<8xf32>
// CHECK: llvm.intr.expect
// CHECK-NEXT: scf.if
// CHECK: "mlirjit.require"{{.*}}"not positive"
// CHECK: math.sqrt %{{.*}} : vector<8xf32>
// WIDE: math.sqrt %{{.*}} : vector<16xf32>
func.func @f(%x: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %v = memref.load %x[%tx] {mlirjit.safe} : memref<64xf32>
    %ok = arith.cmpf ogt, %v, %zero : f32
    "mlirjit.require"(%ok) {status = 3, message = "not positive"} : (i1) -> ()
    %root = math.sqrt %v : f32
    memref.store %root, %x[%tx] {mlirjit.safe} : memref<64xf32>
    gpu.terminator
  }
  return
}
