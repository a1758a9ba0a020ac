// RUN: mlirjit opt %s --pipeline=lower-stablehlo,fuse-elementwise,tile-attention | filecheck %s

// CHECK: scf.forall (%{{.*}}) in (4)
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<128x512xf32>)
// CHECK: math.exp
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<128x16xf32>)
// CHECK: tensor.parallel_insert_slice
!rows = tensor<512x16xf32>
!scores = tensor<512x512xf32>
func.func @f(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %s = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!rows, !rows) -> !scores
  %p = stablehlo.exponential %s : !scores
  %r = stablehlo.dot_general %p, %v, contracting_dims = [1] x [0] : (!scores, !rows) -> !rows
  return %r : !rows
}
