// RUN: mlirjit opt %s --pipeline=plan-memory | filecheck %s

// CHECK-LABEL: func @small
// CHECK-NEXT: memref.alloca() : memref<f32>
// CHECK-NOT: memref.dealloc
func.func @small(%x: f32) {
  %cell = memref.alloc() : memref<f32>
  memref.store %x, %cell[] : memref<f32>
  return
}

// CHECK-LABEL: func @large
// CHECK-NEXT: %[[BUFFER:.*]] = memref.alloc() : memref<100000xf32>
// CHECK-NEXT: memref.load
// CHECK-NEXT: memref.dealloc %[[BUFFER]]
// CHECK-NEXT: math.exp
func.func @large(%i: index) -> f32 {
  %buffer = memref.alloca() : memref<100000xf32>
  %x = memref.load %buffer[%i] : memref<100000xf32>
  %y = math.exp %x : f32
  return %y : f32
}

// Each iteration frees all but the buffer that it passes on.
// CHECK-LABEL: func @carried
// CHECK: llvm.call @mlirjit_mark
// CHECK: scf.for
// CHECK: llvm.call @mlirjit_retain
// CHECK: llvm.call @mlirjit_sweep
func.func @carried(%first: memref<?xf32>, %from: index, %to: index, %by: index) -> memref<?xf32> {
  %last = scf.for %i = %from to %to step %by iter_args(%old = %first) -> memref<?xf32> {
    %new = memref.alloc(%i) : memref<?xf32>
    scf.yield %new : memref<?xf32>
  }
  return %last : memref<?xf32>
}

// -----
// RUN: mlirjit opt %s --pipeline=plan-memory | filecheck %s
// RUN: mlirjit opt %s --pipeline='plan-memory{check-frees=false}' | filecheck %s --check-prefix=UNCHECKED

// CHECK: memref.dealloc %{{.*}} {mlirjit.dealloc = 3 : i64}
// UNCHECKED: memref.dealloc %alloc : memref<?xf32>
func.func @own_free(%n: index) {
  %buffer = memref.alloc(%n) : memref<?xf32>
  memref.dealloc %buffer : memref<?xf32>
  return
}

// -----
// RUN: mlirjit opt %s --pipeline=plan-memory | filecheck %s

// A small buffer that a loop carries takes turns between two on the stack. The last moves to the
// heap, since it is returned.
// CHECK-COUNT-2: memref.alloca
// CHECK: scf.for
// CHECK-NOT: mlirjit_sweep
// CHECK: %[[FREE:.*]] = arith.select
// CHECK-NOT: mlirjit_sweep
// CHECK: scf.yield %[[FREE]]
// CHECK: memref.alloc()
// CHECK: memref.copy
func.func @rotates(%first: memref<3xf32>, %from: index, %to: index, %by: index) -> memref<3xf32> {
  %last = scf.for %i = %from to %to step %by iter_args(%old = %first) -> memref<3xf32> {
    %new = memref.alloc() : memref<3xf32>
    scf.yield %new : memref<3xf32>
  }
  return %last : memref<3xf32>
}
