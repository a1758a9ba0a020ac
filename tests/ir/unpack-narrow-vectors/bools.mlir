// RUN: mlirjit opt %s --pipeline=unpack-narrow-vectors | filecheck %s

// CHECK: %[[BYTES:.*]] = llvm.load %{{.*}} -> vector<8xi8>
// CHECK: %[[BOOLS:.*]] = llvm.icmp "ne" %[[BYTES]]
// CHECK: %[[WIDE:.*]] = llvm.zext %[[BOOLS]] : vector<8xi1> to vector<8xi8>
// CHECK: llvm.store %[[WIDE]]
llvm.func @f(%array: !llvm.ptr, %i: i64) {
  %address = llvm.getelementptr %array[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i1
  %bools = llvm.load %address : !llvm.ptr -> vector<8xi1>
  llvm.store %bools, %address : vector<8xi1>, !llvm.ptr
  llvm.return
}
