// RUN: mlirjit opt %s --pipeline=launch-tasks | filecheck %s

// CHECK: llvm.func @task(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: i64)
// CHECK: llvm.load %{{.*}} : !llvm.ptr -> f32
llvm.func @task(%begin: i64, %end: i64, %work: i64, %captured: f32) attributes {mlirjit.task} {
  llvm.return
}

// CHECK-LABEL: llvm.func @caller
// CHECK: %[[CAPTURES:.*]] = llvm.alloca
// CHECK: llvm.store %arg3
// CHECK: %[[TASK:.*]] = llvm.mlir.addressof @task
// CHECK: llvm.call @mlirjit_parallel_for(%[[TASK]], %[[CAPTURES]], %arg1, %arg2)
llvm.func @caller(%zero: i64, %count: i64, %work: i64, %x: f32) {
  llvm.call @task(%zero, %count, %work, %x) : (i64, i64, i64, f32) -> ()
  llvm.return
}
