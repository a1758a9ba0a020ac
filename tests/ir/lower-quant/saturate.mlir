// RUN: mlirjit opt %s --pipeline=lower-quant | filecheck %s

// CHECK-LABEL: func @quantize(%arg0: f32) -> i8
// CHECK: arith.maxnumf
// CHECK: arith.minnumf
// CHECK-NEXT: arith.fptosi
// CHECK-NOT: quant.
func.func @quantize(%x: f32) -> !quant.uniform<i8:f32, 0.5> {
  %q = quant.qcast %x : f32 to !quant.uniform<i8:f32, 0.5>
  return %q : !quant.uniform<i8:f32, 0.5>
}
