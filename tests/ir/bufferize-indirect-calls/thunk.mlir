// RUN: mlirjit opt %s --pipeline=bufferize-indirect-calls | filecheck %s

func.func private @use(tensor<2xf32>)

// CHECK-LABEL: func @call
// CHECK: constant @mlirjit_thunk_use : (memref<2xf32>) -> ()
// CHECK: bufferization.to_buffer %arg0 read_only
// CHECK: call_indirect
func.func @call(%x: tensor<2xf32>) {
  %g = func.constant @use : (tensor<2xf32>) -> ()
  func.call_indirect %g(%x) : (tensor<2xf32>) -> ()
  return
}

// CHECK-LABEL: func private @mlirjit_thunk_use
// CHECK: bufferization.to_tensor %arg0 restrict
// CHECK: call @use
