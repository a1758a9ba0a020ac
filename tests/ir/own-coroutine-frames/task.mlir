// RUN: mlirjit opt %s --pipeline=async-to-async-runtime,convert-async-to-llvm,own-coroutine-frames | filecheck %s

// CHECK: %[[FRAME:.*]] = llvm.call @mlirjit_alloc_coroutine(
// CHECK: llvm.intr.coro.begin %{{.*}}, %[[FRAME]]
// CHECK: %[[ENDED:.*]] = llvm.intr.coro.free
// CHECK: llvm.call @mlirjit_free_coroutine(%[[ENDED]])
func.func @f() {
  %token = async.execute {
    async.yield
  }
  async.await %token : !async.token
  return
}
