// RUN: mlirjit opt %s --pipeline=lower-scf | filecheck %s

// CHECK-NOT: scf.
// CHECK: cf.cond_br %arg0, ^[[IF_TRUE:bb[0-9]+]], ^[[IF_FALSE:bb[0-9]+]]
// CHECK: ^[[IF_TRUE]]:
// CHECK-NEXT: cf.br ^{{.*}}(%arg2 : f32)
// CHECK: ^[[IF_FALSE]]:
// CHECK-NEXT: cf.br ^{{.*}}(%arg1 : f32)
func.func @negated(%c: i1, %a: f32, %b: f32) -> f32 {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  %r = scf.if %not -> f32 { scf.yield %a : f32 } else { scf.yield %b : f32 }
  return %r : f32
}
