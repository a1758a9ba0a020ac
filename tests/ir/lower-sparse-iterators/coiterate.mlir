// RUN: mlirjit opt %s --pipeline=lower-sparse-iterators | filecheck %s

#sparse = #sparse_tensor.encoding<{map = (i) -> (i: compressed)}>
!space = !sparse_tensor.iter_space<#sparse, lvls = 0>

// CHECK: %[[SLOT:.*]] = memref.alloca() : memref<f64>
// CHECK: scf.while {{.*}} : (index, index) -> (index, index)
// CHECK: memref.store {{.*}}, %[[SLOT]][]
func.func @double(%x: tensor<4xf64, #sparse>, %y: tensor<4xf64, #sparse>, %start: f64) -> f64 {
  %a = sparse_tensor.extract_iteration_space %x lvls = 0 : tensor<4xf64, #sparse> -> !space
  %b = sparse_tensor.extract_iteration_space %y lvls = 0 : tensor<4xf64, #sparse> -> !space
  %r = sparse_tensor.coiterate (%a, %b) iter_args(%s = %start) : (!space, !space) -> f64
  case %p, %q {
    %t = arith.addf %s, %s : f64
    sparse_tensor.yield %t : f64
  }
  return %r : f64
}
