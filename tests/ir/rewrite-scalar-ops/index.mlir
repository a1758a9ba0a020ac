// RUN: mlirjit opt %s --pipeline=rewrite-scalar-ops | filecheck %s

// CHECK: %[[LESS:.*]] = arith.cmpi slt, %arg0, %arg1
// CHECK: %[[UP:.*]] = arith.ceildivsi %arg0, %arg1
// CHECK: %[[ZERO:.*]] = arith.constant 0.0{{.*}} : f32
// CHECK: return %[[LESS]], %[[UP]], %[[ZERO]]
func.func @f(%a: index, %b: index) -> (i1, index, f32) {
  %less = index.cmp slt(%a, %b)
  %up = index.ceildivs %a, %b
  %any = ub.poison : f32
  return %less, %up, %any : i1, index, f32
}
