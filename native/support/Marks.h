// Attributes by which one transform leaves a fact for a later one.
#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

template <typename Op> Op marked(Op op, llvm::StringRef mark) {
  op->setAttr(mark, mlir::UnitAttr::get(op->getContext()));
  return op;
}

} // namespace mlirjit

namespace mlirjit::marks {

/// On a linalg op: bufferization or the frontend chose its buffers, so none overlaps another in a
/// way that matters. On a function: no two of its arguments overlap.
constexpr llvm::StringLiteral apart = "mlirjit.apart";

/// On a linalg op that is likely to be short and to run often: threads would only cost time.
constexpr llvm::StringLiteral serial = "mlirjit.serial";

/// On a store of a memref: it is to live as long as the memref that it is stored in, and no longer.
/// The second is for one that the user wrote.
constexpr llvm::StringLiteral keeps = "mlirjit.keeps", local = "mlirjit.local";

/// Two ops, for a function with a rule of its own. The first gives its operand, but has no
/// derivative. The second gives -0, and its second operand is its derivative by the first.
constexpr llvm::StringLiteral constantOp = "mlirjit.constant", slopeOp = "mlirjit.slope";

/// `%at = "mlirjit.index"(%index, %size) {axis}` counts a negative index from the end, and faults
/// if it is out of bounds. With no `axis`, it does not check.
constexpr llvm::StringLiteral indexOp = "mlirjit.index";

/// On integer arithmetic: a signed overflow is a fault.
constexpr llvm::StringLiteral exact = "mlirjit.exact";

/// `"mlirjit.warn"(%condition) {message}` has the call warn, once, if the condition ever holds.
constexpr llvm::StringLiteral warnOp = "mlirjit.warn";

/// On a parallel loop from `prange`: its updates of shared memory have yet to be shown disjoint.
constexpr llvm::StringLiteral prange = "mlirjit.prange";

/// On a plain loop from `prange`: why the frontend runs it in order. With no value, on a call: it
/// changes state that its operands do not show.
constexpr llvm::StringLiteral inOrder = "mlirjit.in_order";

/// On a subview in such a loop: it is there only to say which part of an array the
/// `reinterpret_cast`s of it keep to.
constexpr llvm::StringLiteral witness = "mlirjit.witness";

/// On a `memref.dealloc`: the flags for mlirjit_dealloc.
constexpr llvm::StringLiteral deallocFlags = "mlirjit.dealloc";

/// On an op that we generated and know to be safe: it needs no check at run time.
constexpr llvm::StringLiteral safe = "mlirjit.safe";

/// On a function that launches a kernel: its last seven arguments are the grid, the block, and the
/// bytes of dynamic shared memory.
constexpr llvm::StringLiteral kernel = "mlirjit.kernel";

/// On an allocation in a kernel: there is one for each block. The second is the one whose size the
/// launch gives.
constexpr llvm::StringLiteral shared = "mlirjit.shared", dynamicShared = "mlirjit.dynamic_shared";

/// On a loop over a kernel's threads: each may be a lane of a vector. On an op in it: not this one.
constexpr llvm::StringLiteral lanes = "mlirjit.lanes", inTurn = "mlirjit.in_turn";

/// An op whose operands are the block and the thread that a fault after it is in.
constexpr llvm::StringLiteral placeOp = "mlirjit.place";

/// On a loop: no iteration touches memory that another writes.
constexpr llvm::StringLiteral independent = "mlirjit.independent";

/// On a loop that we generated: it needs no unrolling, which is where most compile time would go.
/// With this mark or the next, a linalg op becomes plain loops that have it.
constexpr llvm::StringLiteral rolled = "mlirjit.rolled";

/// On a loop that is short or seldom runs: vectorising or unrolling it would only cost compile
/// time.
constexpr llvm::StringLiteral scalar = "mlirjit.scalar";

/// On a loop that we generated: unroll it if it is short, and do not vectorise it.
constexpr llvm::StringLiteral unrolled = "mlirjit.unrolled";

/// On a loop that we generated: it runs so often that its own counting shows. Unroll it a little.
constexpr llvm::StringLiteral hot = "mlirjit.hot";

/// On a parallel loop: each iteration is long enough to be worth a thread.
constexpr llvm::StringLiteral coarse = "mlirjit.coarse";

/// On a function of (begin, end, work, captures...): a call to it goes through the thread pool.
constexpr llvm::StringLiteral task = "mlirjit.task";

/// On an LLVM function that may call itself: its position in the source, as in an mlirjit_site.
constexpr llvm::StringLiteral position = "mlirjit.position";

} // namespace mlirjit::marks
