// RUN: mlirjit opt %s --pipeline=rewrite-openmp-ops | filecheck %s

// CHECK-LABEL: @loop
// CHECK: omp.parallel
// CHECK-NEXT: omp.wsloop
// CHECK-NEXT: omp.loop_nest
func.func @loop(%from: i32, %to: i32, %step: i32) {
  omp.parallel {
    omp.loop {
      omp.loop_nest (%i) : i32 = (%from) to (%to) step (%step) {
        omp.yield
      }
    }
    omp.terminator
  }
  return
}

// CHECK-LABEL: @tasks
// CHECK: omp.taskgroup
// CHECK-NEXT: omp.simd safelen(1)
// CHECK-NEXT: omp.loop_nest
func.func @tasks(%from: i32, %to: i32, %step: i32) {
  omp.taskloop {
    omp.loop_nest (%i) : i32 = (%from) to (%to) step (%step) {
      omp.yield
    }
  }
  return
}

// CHECK-LABEL: @statements
// CHECK: omp.single nowait
func.func @statements() {
  omp.workshare nowait {
    omp.terminator
  }
  return
}
