// What the steps of lowering one gpu.launch share.
#pragma once

#include "support/Expr.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit::kernels {

using Values = llvm::SmallVector<mlir::Value>;

constexpr int64_t mostThreads = 1024, subgroupSize = 32;
/// On a barrier that only orders memory for a subgroup's op: any of the threads may reach it.
constexpr llvm::StringLiteral lenient = marks::lenient;
/// On shared memory and barriers of our own making, which the search for races leaves out. Such
/// memory starts as zeros if it is of bytes.
constexpr llvm::StringLiteral internal = marks::internal;

inline Values axesOf(mlir::gpu::KernelDim3 three) { return {three.x, three.y, three.z}; }

/// A thread's number in its block, and how many there are.
Expr threadNumber(Builder &builder, mlir::gpu::LaunchOp launch);
Expr threadCount(Builder &builder, mlir::gpu::LaunchOp launch);

/// Leaves no op of the gpu dialect in it but barriers, and no call that leads to one.
mlir::LogicalResult flatten(mlir::gpu::LaunchOp launch, mlir::SymbolTable &symbols);
void lowerPrint(mlir::gpu::PrintfOp print, mlir::SymbolTable &symbols);
/// Rewrites reductions and shuffles as shared memory and barriers.
void expandCollectives(mlir::gpu::LaunchOp launch);
/// Makes an atomic on shared memory a plain update, since a block's threads take turns.
void relaxAtomics(mlir::gpu::LaunchOp launch);

/// An op whose `body` runs for one thread at a time, in order, even where threads are vectorised.
Values inTurn(Builder &builder, mlir::TypeRange results, llvm::function_ref<Values()> body);

/// The runtime's record of one block's shared memory, for finding races.
class Watcher {
public:
  /// Has each access in the launch reported.
  Watcher(mlir::gpu::LaunchOp launch, Runtime &runtime);
  void start(Builder &builder, mlir::ValueRange blockIds);
  void add(Builder &builder, mlir::Value shared);
  void barrier(Builder &builder);
  void end(Builder &builder);

private:
  void watch(mlir::Operation *op);

  mlir::gpu::LaunchOp launch;
  Runtime &runtime;
};

/// Writes the work of one block.
mlir::LogicalResult emitBlock(Builder &builder, mlir::gpu::LaunchOp launch,
                              mlir::ValueRange blockIds, Watcher *watcher);

} // namespace mlirjit::kernels
