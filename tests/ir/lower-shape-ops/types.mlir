// RUN: mlirjit opt %s --pipeline=lower-shape-ops | filecheck %s

// CHECK-LABEL: func @rank(%arg0: tensor<?xindex>) -> index
// CHECK: tensor.dim %arg0
func.func @rank(%shape: !shape.shape) -> !shape.size {
  %rank = shape.rank %shape : !shape.shape -> !shape.size
  return %rank : !shape.size
}

// CHECK-LABEL: func @assume
// CHECK: "mlirjit.require"(%arg0)
// CHECK-NOT: shape.assuming
// CHECK: return %arg1
func.func @assume(%ok: i1, %n: index) -> index {
  %witness = shape.cstr_require %ok, "not ok"
  %r = shape.assuming %witness -> index { shape.assuming_yield %n : index }
  return %r : index
}
