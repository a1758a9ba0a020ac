// RUN: mlirjit opt %s --pipeline=lower-kernels | filecheck %s
// RUN: mlirjit opt %s --pipeline='lower-kernels{check-races=true}' | filecheck %s --check-prefix=RACES

// The barrier splits the body into two loops over the threads.
// CHECK: "mlirjit.require"{{.*}}an axis of the block has size
// CHECK: scf.parallel
// CHECK: "mlirjit.place"
// CHECK: memref.store %{{.*}} : memref<64xf32>
// CHECK: mlirjit.lanes
// CHECK: "mlirjit.place"
// CHECK: memref.store %{{.*}}, %arg0[
// CHECK: mlirjit.lanes
// CHECK-NOT: {{gpu\.|mlirjit_watch}}
// RACES: llvm.call @mlirjit_watch_access
// RACES: llvm.call @mlirjit_watch_barrier
// RACES: llvm.call @mlirjit_watch_access
func.func @f(%out: memref<?xf32>, %x: f32, %blocks: index, %threads: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %tile = memref.alloca() {mlirjit.shared} : memref<64xf32>
    memref.store %x, %tile[%tx] : memref<64xf32>
    gpu.barrier
    %first = memref.load %tile[%c0] : memref<64xf32>
    memref.store %first, %out[%tx] : memref<?xf32>
    gpu.terminator
  }
  return
}
