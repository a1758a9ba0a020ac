// RUN: mlirjit opt %s --pipeline=sample-at-stored-entries | filecheck %s

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i: dense, j: compressed)}>
#ij = affine_map<(i, j, k) -> (i, j)>
#ik = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>

// CHECK: linalg.transpose ins(%arg2
// CHECK: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg0)
// CHECK: scf.parallel
// CHECK: scf.for
// CHECK: scf.for {{.*}} iter_args
// CHECK: memref.store
// CHECK: sparse_tensor.load %[[COPY]]
// CHECK-NOT: linalg.generic
func.func @f(%s: tensor<4x6xf64, #CSR>, %a: tensor<4x5xf64>, %b: tensor<5x6xf64>) -> tensor<4x6xf64, #CSR> {
  %e = tensor.empty() : tensor<4x6xf64, #CSR>
  %r = linalg.generic {indexing_maps = [#ij, #ik, #kj, #ij], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%s, %a, %b : tensor<4x6xf64, #CSR>, tensor<4x5xf64>, tensor<5x6xf64>) outs(%e : tensor<4x6xf64, #CSR>) {
  ^bb0(%w: f64, %x: f64, %y: f64, %total: f64):
    %p = arith.mulf %x, %y : f64
    %q = arith.mulf %w, %p : f64
    %v = arith.addf %total, %q : f64
    linalg.yield %v : f64
  } -> tensor<4x6xf64, #CSR>
  return %r : tensor<4x6xf64, #CSR>
}
