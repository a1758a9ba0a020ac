// RUN: mlirjit opt %s --pipeline=lower-ml-program | filecheck %s

// CHECK: memref.global "private" @count : memref<i64> = dense<0>
// CHECK-LABEL: func.func @swap
// CHECK: %[[OLD:.*]] = memref.load
// CHECK: memref.store %arg0
// CHECK: return %[[OLD]]
ml_program.global private mutable @count(0 : i64) : i64
ml_program.func @swap(%new: i64) -> i64 {
  %old = ml_program.global_load @count : i64
  ml_program.global_store @count = %new : i64
  ml_program.return %old : i64
}
