// RUN: mlirjit opt %s --pipeline=lower-indices-and-overflows | filecheck %s

// CHECK-LABEL: func @checked
// CHECK: arith.cmpi ult, %arg0, %arg1
// CHECK: } else {
// CHECK: %[[WRAPPED:.*]] = arith.addi %arg0, %arg1
// CHECK: "mlirjit.require"{{.*}}for axis 1 with size {1}", status = 2
// CHECK: scf.yield %[[WRAPPED]]
func.func @checked(%i: index, %n: index) -> index {
  %at = "mlirjit.index"(%i, %n) {axis = 1} : (index, index) -> index
  return %at : index
}

// CHECK-LABEL: func @unchecked
// CHECK-NOT: mlirjit.
// CHECK: arith.select
func.func @unchecked(%i: index, %n: index) -> index {
  %at = "mlirjit.index"(%i, %n) : (index, index) -> index
  return %at : index
}

// CHECK-LABEL: func @exact
// CHECK: llvm.intr.smul.with.overflow
// CHECK: "mlirjit.require"{{.*}}does not fit in 64 bits{{.*}}status = 5
func.func @exact(%a: i64) -> i64 {
  %square = arith.muli %a, %a {mlirjit.exact} : i64
  return %square : i64
}
