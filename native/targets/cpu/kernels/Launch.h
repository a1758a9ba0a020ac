// Declarations that the steps of lowering one gpu.launch share.
#pragma once

#include "support/Expr.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit::kernels {

constexpr int64_t maxThreads = 1024, subgroupSize = 32;

inline Values axesOf(mlir::gpu::KernelDim3 three) { return {three.x, three.y, three.z}; }

/// Fails on an op that needs a GPU, or its vendor's libraries.
mlir::LogicalResult rejectVendorOps(mlir::ModuleOp module);

/// A thread's linear id in its block, and the number of threads in the block.
Expr threadNumber(Builder &builder, mlir::gpu::LaunchOp launch);
Expr threadCount(Builder &builder, mlir::gpu::LaunchOp launch);

/// Inlines calls and lowers gpu ops, until barriers are the only gpu ops that the kernel can reach.
mlir::LogicalResult flatten(mlir::gpu::LaunchOp launch, mlir::SymbolTable &symbols);
void lowerPrint(mlir::gpu::PrintfOp print, mlir::SymbolTable &symbols);
/// Rewrites the subgroup_mma ops as vectors, shared memory and barriers.
mlir::LogicalResult lowerMatrixOps(mlir::ModuleOp module);
/// Orders memory among the lanes of a subgroup.
void subgroupBarrier(Builder &builder);
/// Rewrites reductions and shuffles as shared memory and barriers.
void expandCollectives(mlir::gpu::LaunchOp launch);
/// Makes an atomic on shared memory a plain update, since one CPU thread runs the whole block.
void relaxAtomics(mlir::gpu::LaunchOp launch);

/// An op whose `body` runs for one thread at a time, in order, even where threads are vectorised.
Values inTurn(Builder &builder, mlir::TypeRange results, llvm::function_ref<Values()> body);

/// Instruments a kernel with calls to the runtime's detector of races in shared memory.
class RaceDetector {
public:
  /// Instruments each access that may be to shared memory.
  RaceDetector(mlir::gpu::LaunchOp launch, Runtime &runtime);
  void start(Builder &builder, mlir::ValueRange blockIds);
  void add(Builder &builder, mlir::Value shared);
  void barrier(Builder &builder);
  void end(Builder &builder);

private:
  void instrument(mlir::Operation *op);

  mlir::gpu::LaunchOp launch;
  Runtime &runtime;
};

/// Emits the code of one thread block.
mlir::LogicalResult emitBlock(Builder &builder, mlir::gpu::LaunchOp launch,
                              mlir::ValueRange blockIds, RaceDetector *detector);

} // namespace mlirjit::kernels
