// RUN: mlirjit opt %s --pipeline=check-openmp | filecheck %s

// CHECK: "mlirjit.require"{{.*}}"omp.loop_nest: the step is 0"
// CHECK-NEXT: omp.wsloop schedule(static)
func.func @f(%from: index, %to: index, %by: index) {
  omp.parallel {
    omp.wsloop schedule(dynamic) {
      omp.loop_nest (%i) : index = (%from) to (%to) step (%by) { omp.yield }
    }
    omp.terminator
  }
  return
}
